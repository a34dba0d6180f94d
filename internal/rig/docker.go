package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Docker is a private Docker engine. It is safe for concurrent use.
type Docker struct {
	// Host is the engine's address, as in DOCKER_HOST.
	Host string

	dir    string
	daemon *daemon
	images map[Image]func() error // each imports its image once
}

// The engine gets a network namespace and a /run of its own as well as these
// flags: with --bridge=none it would delete the machine's docker0, and it would
// use the machine's containerd if it saw one.
const dockerdScript = `set -e
mount -t tmpfs tmpfs /run
"$1" --config-file "$2/daemon.json" --data-root "$2/data" --exec-root /run/docker \
	--pidfile /run/docker.pid -H "unix://$2/docker.sock" --exec-opt native.cgroupdriver=cgroupfs \
	--iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --bridge=none &
cat >/dev/null
`

// NewDocker starts an engine that lasts as long as the test.
func NewDocker(t testing.TB) *Docker {
	t.Helper()
	Need(t, Engine)
	d, err := StartDocker()
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

// StartDocker starts an engine for several tests to share. It needs Engine.
func StartDocker() (*Docker, error) { return startDocker("{}") }

func startDocker(daemonJSON string) (*Docker, error) {
	return startEngine(find("dockerd"), dockerdScript, "daemon.json", daemonJSON)
}

// startEngine runs script with two arguments: program, and a new directory that holds configFile.
func startEngine(program, script, configFile, config string) (*Docker, error) {
	dir, err := newDir()
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(dir, "docker.sock")
	d := &Docker{Host: "unix://" + socket, dir: dir}
	d.images = map[Image]func() error{
		Busybox: sync.OnceValue(func() error { return d.importImage(Busybox, busyboxTree) }),
		Tools:   sync.OnceValue(func() error { return d.importImage(Tools, toolsTree) }),
	}
	ready := func() bool {
		_, err := os.Stat(socket)
		return err == nil && d.Command("version").Run() == nil
	}
	if err = os.WriteFile(filepath.Join(dir, configFile), []byte(config), 0o600); err == nil {
		d.daemon, err = startDaemon(filepath.Join(dir, "engine.log"), ready,
			inNamespaces("--net", "sh", "-c", script, "sh", program, dir)...)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, fmt.Errorf("start %s: %w", program, err)
	}
	return d, nil
}

// Close stops the engine and removes all that it held.
func (d *Docker) Close() error {
	// Only the engine removes a container's cgroups.
	if ids, _ := output(d.Command("ps", "-q")); ids != "" {
		_ = d.Command(append([]string{"rm", "-f"}, strings.Fields(ids)...)...).Run()
	}
	d.daemon.stop()
	return os.RemoveAll(d.dir)
}

// Command returns a docker command line that reaches this engine and no other.
func (d *Docker) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(find("docker"), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DOCKER_") })
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+d.Host, "DOCKER_CONFIG="+filepath.Join(d.dir, "client"))
	return cmd
}

// CLI runs docker, which must succeed, and returns its output, trimmed.
func (d *Docker) CLI(t testing.TB, args ...string) string {
	t.Helper()
	out, err := output(d.Command(args...))
	check(t, err)
	return out
}

// Import makes sure that the engine has the image, and returns its name.
func (d *Docker) Import(t testing.TB, image Image) string {
	t.Helper()
	check(t, d.images[image]())
	return string(image)
}

// Run starts a container with no network that lasts as long as the test, and
// returns its id. flags go to docker run. Its first process is sleep, which
// reaps nothing.
func (d *Docker) Run(t testing.TB, image Image, flags ...string) string {
	t.Helper()
	id := d.CLI(t, slices.Concat([]string{"run", "-d", "--network", "none", "--stop-signal", "KILL"},
		flags, []string{d.Import(t, image), "sleep", "86400"})...)
	t.Cleanup(func() { _ = d.Command("rm", "-f", id).Run() })
	return id
}

// Toolchains returns the flags for Run that show a Tools container this
// machine's /usr, read-only: python3, node, go, gcc, gh and whatever else is
// installed there.
func Toolchains() []string {
	var flags []string
	for _, dir := range []string{"/usr", "/etc/alternatives"} {
		if _, err := os.Stat(dir); err == nil {
			flags = append(flags, "-v", dir+":"+dir+":ro")
		}
	}
	return flags
}
