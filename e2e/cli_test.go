package e2e

import (
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestExec(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		exec := func(args ...string) outcome {
			return finish(t, s.gateway.command(t, "exec", append([]string{s.name}, args...)...))
		}
		equal(t, "an argv's outcome", exec("--", "printf", "%s|", "a b", "$HOME", "it's", ""), outcome{stdout: "a b|$HOME|it's||"})
		equal(t, "a script's outcome", exec("-c", "echo out; echo err >&2; exit 7"), outcome{"out\n", "err\n", 7})
		denied := exec("--", "git", "push", "origin", "main")
		equal(t, "a denial's exit code", denied.code, 126)
		contains(t, "a denial's stderr", denied.stderr, "sandgate: denied by forbid_git_push: ")
	})
}

func TestClientCommands(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	g := s.gateway
	s.sh(t, "true")
	want := status{Name: "box", Backend: "local", State: "ready", WorkingDir: s.dir}
	want.Lock.State = "locked"
	equal(t, "the status", s.status(t), want)
	contains(t, "the table", g.cli(t, "status"), "box", "locked")

	asAgent := func(args ...string) outcome {
		cmd := sandgate(t, args...)
		cmd.Env = append(cmd.Env, "SANDGATE_URL="+g.url, "SANDGATE_TOKEN="+g.token(t, "agent"))
		return finish(t, cmd)
	}
	equal(t, "exec's outcome", asAgent("exec", "box", "--", "echo", "hi"), outcome{stdout: "hi\n"})
	contains(t, "unlock's stderr", asAgent("unlock", "box").stderr, "operator")
	contains(t, "a second serve's stderr", finish(t, g.command(t, "serve")).stderr, "in use")
}

func TestServeNeedsNoConfiguration(t *testing.T) {
	t.Parallel()
	g := newGateway(t)
	workspace := rig.Dir(t)
	g.args = []string{"--workspace", workspace}
	g.env = []string{"SANDGATE_STATE_DIR=" + g.state(""), "SANDGATE_LISTEN_HTTP=127.0.0.1:0"}
	g.launch(t)
	eventually(t, "serve prints its MCP address", func() bool { return strings.Contains(g.printed(), g.url+"/mcp") })
	agent := g.mcpAt(t, "/mcp")
	contains(t, "the directory", agent.call(t, "sandbox_bash", input{"command": "pwd"}, false), workspace)
	contains(t, "the denial", agent.call(t, "sandbox_bash", input{"command": "git push"}, true), "forbid_git_push")
}

func TestCheck(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args   []string
		code   int
		stdout string
	}{
		{[]string{"--", "git", "status"}, 0, "ALLOW rule="},
		{[]string{"-c", "ls && git push origin topic"}, 1, "DENY rule=forbid_git_push command="},
		{[]string{"--policy", "merge-unlocked", "-c", "git push origin topic"}, 0, "ALLOW rule="},
		{[]string{"--policy", "no-such-policy", "-c", "ls"}, 2, ""},
	} {
		out := finish(t, sandgate(t, append([]string{"check"}, c.args...)...))
		if out.code != c.code || !strings.HasPrefix(out.stdout, c.stdout) {
			t.Errorf("check %q gave %+v, want exit code %d and %q", c.args, out, c.code, c.stdout)
		}
	}
}
