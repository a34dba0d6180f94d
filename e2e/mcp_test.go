package e2e

import (
	"context"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An agent fixes a bug and commits. Only an operator can let it push, and never to main.
func TestAgentFixesABug(t *testing.T) {
	t.Run("http", func(t *testing.T) {
		withGit(t, func(t *testing.T, s *sandbox) { fixABug(t, s, s.mcpOverHTTP(t)) })
	})
	t.Run("stdio", func(t *testing.T) {
		withGit(t, func(t *testing.T, s *sandbox) { fixABug(t, s, s.mcpOverStdio(t)) })
	})
}

func fixABug(t *testing.T, s *sandbox, agent mcpClient) {
	s.put(t, "add.sh", "echo $(($1 - $2))\n")
	s.put(t, "Makefile", "test:\n\t@test $$(sh add.sh 2 3) = 5 && echo PASS || { echo FAIL; exit 1; }\n")
	s.seedRepository(t)
	allowed := func(script string) string { return agent.call(t, "sandbox_bash", input{"command": script}, false) }
	denied := func(script string) string { return agent.call(t, "sandbox_bash", input{"command": script}, true) }

	contains(t, "the tests' output", allowed("make test"), "FAIL")
	contains(t, "the view", agent.call(t, "sandbox_file_editor", input{"command": "view", "path": s.path("add.sh")}, false), "$1 - $2")
	agent.call(t, "sandbox_file_editor", input{"command": "str_replace", "path": s.path("add.sh"), "old_str": "$1 - $2", "new_str": "$1 + $2"}, false)
	contains(t, "the tests' output", allowed("make test"), "PASS")
	contains(t, "the commit's output", allowed("git commit -am 'Fix the sum'"), "1 file changed")

	contains(t, "the denial", denied("git push origin main"), "sandgate: denied by forbid_git_push: ")
	contains(t, "the denial", denied("git checkout -b fix && git push origin fix"), "sandgate: denied by forbid_git_push: ")
	equal(t, "the remote", s.remoteRefs(t), "main First commit\n")

	s.gateway.cli(t, "unlock", s.name)
	allowed("git checkout -b fix && git push origin fix")
	for _, push := range []string{"git push origin main", "git push origin fix:main"} {
		contains(t, "the denial", denied(push), "sandgate: denied by forbid_git_push_main: ")
	}
	equal(t, "the remote", s.remoteRefs(t), "fix Fix the sum\nmain First commit\n")
}

func TestMCP(t *testing.T) {
	t.Parallel()
	for name, dial := range map[string]func(*sandbox, testing.TB) mcpClient{
		"http":            (*sandbox).mcpOverHTTP,
		"stdio":           (*sandbox).mcpOverStdio,
		"default sandbox": func(s *sandbox, t testing.TB) mcpClient { return s.gateway.mcpAt(t, "/mcp") },
	} {
		runOn(t, name, onLocal, func(t *testing.T, s *sandbox) {
			client := dial(s, t)
			listed, err := client.ListTools(t.Context(), nil)
			noError(t, err)
			descriptions := map[string]string{}
			for _, tool := range listed.Tools {
				descriptions[tool.Name] = tool.Description
			}
			contains(t, "sandbox_bash's description", descriptions["sandbox_bash"], s.dir, "120", "push")
			contains(t, "the editor's description", descriptions["sandbox_file_editor"], s.dir)
			equal(t, "sandbox_shell's description", descriptions["sandbox_shell"], "")

			contains(t, "the text", client.call(t, "sandbox_shell", input{"command": "echo out; echo err >&2; exit 37"}, false), "out", "err", "37")
			contains(t, "the text", client.call(t, "sandbox_bash", input{"command": "sleep 600", "timeout": 1}, true), "timed out")
			contains(t, "the text", client.call(t, "sandbox_bash", input{}, true), "command")

			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() {
				_, _ = client.CallTool(ctx, &mcp.CallToolParams{Name: "sandbox_bash", Arguments: input{"command": "echo $$ >pids; sleep 600"}})
			}()
			s.await(t, "test -s pids")
			cancel()
			s.await(t, noSurvivors)
		})
	}
}
