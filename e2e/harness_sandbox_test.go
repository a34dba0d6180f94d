package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/rig/cluster"
)

// A sandbox is a place to run commands, and its entry in the configuration.
type sandbox struct {
	name     string   // "box", unless it is changed before serve
	dir      string   // working_dir
	settings []string // the entry's other keys, one line of YAML each

	container string    // set for Docker
	pod       string    // set for Kubernetes
	sshd      *rig.SSHD // set for SSH
	gateway   *gateway  // set by serve
}

// A kind makes a new, empty sandbox.
type kind func(t testing.TB) *sandbox

// onDocker runs the runner under the race detector, if the tests have it.
func onDocker(t testing.TB) *sandbox {
	if raceEnabled() {
		return withRaceRunner(t)
	}
	return inContainer(t, rig.Tools)
}

// onBusybox has no bash, git, libc or root.
func onBusybox(t testing.TB) *sandbox { return inContainer(t, rig.Busybox, "--user", "1000:1000") }

func onPod(t testing.TB) *sandbox {
	n := cluster.Shared(t, engine).Namespace(t)
	return inPod(n, n.Run(t, rig.Tools), n.Kubeconfig)
}

func onSSH(t testing.TB) *sandbox {
	sshd := rig.NewSSHD(t)
	return onHost(t, sshd, sshd.User, sshd.Port)
}

func onLocal(t testing.TB) *sandbox {
	return &sandbox{name: "box", dir: rig.Dir(t), settings: []string{"local: {}"}}
}

// inContainer makes a sandbox of a new container. flags go to docker run.
func inContainer(t testing.TB, image rig.Image, flags ...string) *sandbox {
	t.Helper()
	d := engine(t)
	id := d.Run(t, image, flags...)
	return &sandbox{name: "box", dir: "/workspace", container: id,
		settings: []string{fmt.Sprintf("docker: {container: %q, host: %q}", id, d.Host)}}
}

// inPod makes a sandbox of a Pod, which need not exist yet.
func inPod(n *cluster.Namespace, pod, kubeconfig string) *sandbox {
	return &sandbox{name: "box", dir: "/workspace", pod: pod,
		settings: []string{fmt.Sprintf("kubernetes: {pod: %q, namespace: %q, kubeconfig: %q}", pod, n.Name, kubeconfig)}}
}

// onHost makes a sandbox of an account, reached at port: sshd's or a relay's.
func onHost(t testing.TB, sshd *rig.SSHD, as rig.Account, port int) *sandbox {
	t.Helper()
	dir := filepath.Join(as.Home, "workspace")
	noError(t, os.MkdirAll(dir, 0o755))
	noError(t, os.Chown(dir, as.UID, -1))
	private := rig.Dir(t)
	return &sandbox{name: "box", dir: dir, sshd: sshd, settings: []string{fmt.Sprintf(
		"ssh: {host: %s@127.0.0.1, port: %d, identity_file: %q, known_hosts_file: %q, config_file: %q}",
		as.Name, port, sshd.IdentityFile, private+"/known_hosts", writeFile(t, private+"/ssh_config", ""))}}
}

// everywhere runs test, in parallel, on a started sandbox of each kind.
func everywhere(t *testing.T, test func(*testing.T, *sandbox), settings ...string) {
	withGit(t, test, settings...)
	runOn(t, "busybox", onBusybox, test, settings...)
}

// withGit is everywhere, but for the kind that has no git or bash.
func withGit(t *testing.T, test func(*testing.T, *sandbox), settings ...string) {
	t.Parallel()
	runOn(t, "docker", onDocker, test, settings...)
	runOn(t, "kubernetes", onPod, test, settings...)
	runOn(t, "ssh", onSSH, test, settings...)
	runOn(t, "local", onLocal, test, settings...)
}

// runOn runs test as a parallel subtest on a started sandbox of one kind.
func runOn(t *testing.T, name string, k kind, test func(*testing.T, *sandbox), settings ...string) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, start(t, k(t), settings...))
	})
}

// start adds settings to s and serves it alone.
func start(t testing.TB, s *sandbox, settings ...string) *sandbox {
	t.Helper()
	s.settings = append(s.settings, settings...)
	serve(t, setup{sandboxes: []*sandbox{s}})
	return s
}

// path makes a name in the workspace absolute.
func (s *sandbox) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return s.dir + "/" + name
}

func (s *sandbox) yaml() string {
	return fmt.Sprintf("  - name: %s\n    working_dir: %q\n    %s\n", s.name, s.dir, strings.Join(s.settings, "\n    "))
}

// seedRepository makes the workspace a clone of the bare repository .remote,
// which the sandbox could push to by itself. What is there is main's first commit.
func (s *sandbox) seedRepository(t testing.TB) {
	t.Helper()
	s.sh(t, `set -e
		git init -q -b main
		echo .remote >.gitignore
		git add -A
		git commit -q -m 'First commit'
		git clone -q --bare . .remote
		git remote add origin "$PWD/.remote"`)
}

// remoteRefs returns a line of "BRANCH SUBJECT" for each of .remote's refs.
func (s *sandbox) remoteRefs(t testing.TB) string {
	t.Helper()
	return s.sh(t, `git -C .remote for-each-ref --format='%(refname:short) %(subject)'`)
}
