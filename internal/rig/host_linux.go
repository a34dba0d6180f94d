package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// These stand in for the base images that a Dockerfile would pull.
const (
	// Server is Tools with OpenSSH, setpriv and certificates.
	Server Image = "sandgate-test/server"
	// Golang is Tools with this machine's Go toolchain, modules and build cache.
	Golang Image = "sandgate-test/golang"
)

// docker build takes no mounts, and an image that held Go and a warm cache would
// be gigabytes. So the engine's runtime adds the mounts to containers of Golang.
const runcScript = `#!/bin/sh
for word; do
	if [ "${previous-}" = --bundle ] && grep -q RIG_MOUNT_GO "$word/config.json"; then
		sed -i 's|"mounts":\[|&%s|' "$word/config.json"
	fi
	previous=$word
done
exec runc "$@"
`

// NewBuildHost starts an engine that has Server and Golang, and lasts as long
// as the test.
func NewBuildHost(t testing.TB) *Docker {
	t.Helper()
	Need(t, Engine, OpenSSH, Program("setpriv", "util-linux"), Program("ip", "iproute2"),
		Program("update-ca-certificates", "ca-certificates"))
	var mounts string
	for name, target := range map[string]string{"GOROOT": "/usr/local/go", "GOMODCACHE": "/root/go/pkg/mod", "GOCACHE": "/root/.cache/go-build"} {
		source, err := output(exec.Command("go", "env", name))
		check(t, err)
		mounts += fmt.Sprintf(`{"type":"bind","source":%q,"destination":%q,"options":["rbind"]},`, source, target)
	}
	runc := filepath.Join(Dir(t), "runc")
	check(t, os.WriteFile(runc, fmt.Appendf(nil, runcScript, mounts), 0o755))
	d, err := startDocker(fmt.Sprintf(`{"default-runtime": "rig", "runtimes": {"rig": {"path": %q}}}`, runc))
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })

	check(t, d.importImage(Server, serverTree))
	build := d.Command("build", "-t", string(Golang), "-")
	build.Env = append(build.Env, "DOCKER_BUILDKIT=0")
	build.Stdin = strings.NewReader("FROM " + string(Server) + "\nENV RIG_MOUNT_GO=1 GOPROXY=off\n")
	_, err = output(build)
	check(t, err)
	return d
}

func serverTree(t *tree) {
	t.dir("/etc", 0o755)
	t.file("/etc/passwd", 0o644, []byte("root:x:0:0:root:/root:/bin/bash\nsshd:*:100:65534::/run/sshd:/bin/false\n"))
	toolsTree(t)
	t.copy("/etc/ssl/certs/ca-certificates.crt")
	// From OpenSSH 9.8, sshd is several programs.
	programs, err := filepath.Glob("/usr/lib/openssh/sshd-*")
	t.fail(err)
	t.programs(append(programs, "/bin/bash", "/usr/sbin/sshd", find("ssh"), find("ssh-keygen"), find("setpriv")))
}

// JoinNetwork moves the calling goroutine for good, with the programs that it
// starts, to the network on whose loopback the engine publishes ports.
func (d *Docker) JoinNetwork(t testing.TB) {
	t.Helper()
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", d.daemon.cmd.Process.Pid))
	check(t, err)
	defer namespace.Close()
	runtime.LockOSThread() // Never unlocked, so the thread ends with the goroutine.
	check(t, unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
	_, err = output(exec.Command(find("ip"), "link", "set", "lo", "up"))
	check(t, err)
}
