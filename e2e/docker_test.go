package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestNumericUserInAnotherUsersRepository(t *testing.T) {
	t.Parallel()
	d, s := engine(t), onDocker(t)
	d.CLI(t, "exec", s.container, "sh", "-c", "cd /workspace && git init -q -b main && chmod -R a+rwX .")
	s.settings = []string{
		fmt.Sprintf(`docker: {container: %q, host: %q, user: "4321:4321"}`, s.container, d.Host),
		"git: {name: Build Agent, email: agent@example.com}",
	}
	got := start(t, s).sh(t, `set -e
		id -u
		mkdir -p "$HOME/.cache/build"
		touch file && git add file && git commit -q -m Add
		git log --format='%an <%ae>'`)
	equal(t, "the user and the author", got, "4321\nBuild Agent <agent@example.com>\n")
}

func TestStoppedContainer(t *testing.T) {
	t.Parallel()
	d, s, neighbour := engine(t), onBusybox(t), onLocal(t)
	neighbour.name = "neighbour"
	d.CLI(t, "stop", s.container)
	serve(t, setup{sandboxes: []*sandbox{s, neighbour}})

	s.bash(t, "touch ran").refused(t, http.StatusBadGateway, "not running")
	contains(t, "the status's error", s.status(t).Error, "not running")
	equal(t, "exec's exit code", finish(t, s.gateway.command(t, "exec", s.name, "--", "true")).code, 125)
	neighbour.sh(t, "true")

	d.CLI(t, "start", s.container)
	equal(t, "the workspace", s.sh(t, "ls -A"), "")
	equal(t, "the state", s.status(t).State, "ready")

	live := s.stream(t, input{"command": "echo ran >>count; echo started; sleep 600"})
	live.next(t)
	d.CLI(t, "restart", s.container)
	_, _, last := live.rest(t)
	equal(t, "the lost command's exit code", last.ExitCode, 125)
	equal(t, "the runs", s.sh(t, "cat count"), "ran\n")
}

func TestNowhereToPutTheRunner(t *testing.T) {
	t.Parallel()
	s := start(t, inContainer(t, rig.Busybox, "--read-only", "--user", "1000", "--tmpfs", "/tmp:noexec"))
	s.bash(t, "true").refused(t, http.StatusBadGateway, "runner_path")
}
