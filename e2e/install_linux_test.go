package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// The tests that build from a clone are not parallel: with a cold cache they would
// each compile the same packages, and starve the other tests.

func TestInstallWithGo(t *testing.T) {
	rig.Need(t, rig.Engine)
	source, bin := clone(t), rig.Dir(t)
	// These settings are those of make build, and so share its cache.
	succeed(t, scriptIn(source, `GOBIN=$1 CGO_ENABLED=0 go install -trimpath -buildvcs=true ./cmd/sandgate`, bin))
	noError(t, os.RemoveAll(source))

	g := runInstalled(t, bin+"/sandgate", onBusybox(t), "PATH="+os.Getenv("PATH"))
	contains(t, "serve's log", g.log(), "built the runner")
}

func TestInstallFromPackages(t *testing.T) {
	rig.Need(t, rig.Engine)
	dist := buildPackages(t)
	prefix := fmt.Sprintf("%s/sandgate_%s_", dist, release[1:])
	unpacked := prefix + "linux_" + runtime.GOARCH
	succeed(t, exec.Command("tar", "-xzf", unpacked+".tar.gz", "-C", dist))
	const noGo = "PATH=/nowhere"

	t.Run("archive", func(t *testing.T) {
		runInstalled(t, unpacked+"/sandgate", onBusybox(t), noGo)
		contains(t, "the licence", textOf(t, unpacked, "LICENSE"), "Apache License")
		contains(t, "the completions", textOf(t, unpacked, "completions/sandgate.zsh"), "#compdef sandgate")
	})
	t.Run("runner_path", func(t *testing.T) {
		s := inContainer(t, rig.Busybox, "--read-only", "--user", "1000", "--tmpfs", "/tmp:noexec",
			"-v", unpacked+"/runners/linux-"+runtime.GOARCH+":/opt:ro")
		s.settings = append(s.settings, "runner_path: /opt/sandgate-runner")
		runInstalled(t, unpacked+"/sandgate", s, noGo)
	})
	t.Run("deb", func(t *testing.T) {
		rig.Need(t, rig.Program("dpkg", "dpkg"), rig.Program("systemd-analyze", "systemd"), rig.Program("ip", "iproute2"))
		unit := textOf(t, "../packaging/deb/sandgate.service")
		_, hardening, _ := strings.Cut(unit, "\nNoNewPrivileges=yes\n")
		equal(t, "the hardening, which try-deb.sh must imitate", hardening,
			"CapabilityBoundingSet=\nProtectSystem=strict\nProtectHome=yes\nPrivateTmp=yes\n\n[Install]\nWantedBy=multi-user.target\n")

		got := finish(t, exec.Command("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
			"sh", "testdata/try-deb.sh", prefix+runtime.GOARCH+".deb", rig.Dir(t)))
		want := "sandgate " + release + "\ncompletes: unlock\nnamespaces: mnt net pid user\nworkspace: written\nkept: made\n"
		if got.code != 0 || got.stdout != want {
			t.Errorf("exit code %d, stdout:\n%s\nwant:\n%s\nstderr:\n%s", got.code, got.stdout, want, got.stderr)
		}
	})
}

// buildPackages runs make dist in a clone, for this platform alone, and returns
// a directory with what it made. The clone is then gone.
func buildPackages(t testing.TB) string {
	goreleaser, source, dist := tool(t, "goreleaser"), clone(t), filepath.Join(rig.Dir(t), "dist")
	config := filepath.Join(source, ".goreleaser.yaml")
	writeFile(t, config, regexp.MustCompile(`targets: \[.*\]`).ReplaceAllString(textOf(t, config), "targets: [linux_"+runtime.GOARCH+"]"))
	succeed(t, scriptIn(source, `git update-index --assume-unchanged .goreleaser.yaml && PATH=$1:$PATH make dist && mv dist "$2"`,
		filepath.Dir(goreleaser), dist))
	noError(t, os.RemoveAll(source))
	return dist
}

// runInstalled serves s with an installed binary and an empty home, and runs
// commands there with the same binary.
func runInstalled(t testing.TB, binary string, s *sandbox, path string) *gateway {
	t.Helper()
	g := newGateway(t)
	env, err := shared.env()
	noError(t, err)
	installed := func(args ...string) *exec.Cmd {
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = g.dir, append(env[:len(env):len(env)], "HOME="+g.dir, path)
		return cmd
	}
	g.config = writeFile(t, filepath.Join(g.dir, "sandgate.yaml"), setup{sandboxes: []*sandbox{s}}.yaml())
	g.adjust = func(cmd *exec.Cmd) { *cmd = *installed("serve", "--config", g.config) }
	g.spawn(t)

	equal(t, "the version", succeed(t, installed("version")), "sandgate "+release+"\n")
	eventually(t, "the sandbox has connected", func() bool {
		return !strings.Contains(succeed(t, installed("status", "--config", g.config, "--json")), `"connecting"`)
	})
	equal(t, "a command", finish(t, installed("exec", "--config", g.config, s.name, "-c", "readlink /bin/sh")), outcome{stdout: "busybox\n"})
	equal(t, "a push's exit code", finish(t, installed("exec", "--config", g.config, s.name, "--", "git", "push")).code, 126)
	return g
}
