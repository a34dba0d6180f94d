package policy_test

import (
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func custom(text string) policy.Config {
	return policy.Config{Sources: []policy.Source{{Name: "mine.cedar", Text: text}}}
}

func TestSettings(t *testing.T) {
	release := policy.Config{ProtectedBranches: []string{"release/*"}}
	for _, c := range []struct {
		config       policy.Config
		script, want string
	}{
		{release, "git push origin release/1", "forbid_git_push_main"},
		{release, "git push origin main", "allow"},
		{policy.Config{DisableRules: []string{"forbid_git_merge"}}, "git merge topic", "allow"},
		{policy.Config{AllowSecretFiles: []string{"testdata/*.pem"}}, "touch a/testdata/k.pem", "allow"},
		{policy.Config{AllowSecretFiles: []string{"testdata/*.pem"}}, "touch k.pem", "forbid_secret_write"},
		{policy.Config{Wrappers: []policy.Wrapper{{Command: "my run", ValueFlags: []string{"-p"}, Operands: 1}}}, "my run -p a b git merge c", "forbid_git_merge"},
		{custom(`@id("mine") forbid (principal == Client::"agent", action == Action::"tool:call", resource);`), "ls", "mine"},
		{custom(`forbid (principal, action == Action::"shell:spawn", resource) when { context.program == "wget" };`), "sudo wget x", "mine.cedar:1"},
		{custom(`forbid (principal, action == Action::"shell:spawn", resource) when { context.arg_count + 9223372036854775807 < 0 };`), "ls -l", "policy_error"},
		{custom("// A comment.\rforbid (principal, action, resource);"), "ls", "mine.cedar:2"},
		{custom("\ufeff// Saved on Windows.\r\nforbid (principal, action, resource);\r\n"), "ls", "mine.cedar:2"},
	} {
		v := policytest.Compile(t, "merge-unlocked", c.config).Script(policytest.Scope(), policy.Script{Text: c.script})
		if policytest.Outcome(v) != c.want {
			t.Errorf("%s: got %+v, want %s", c.script, v, c.want)
		}
	}
}

func TestWhatTheCallGivesAScript(t *testing.T) {
	set := policytest.Compile(t, "merge-locked", policy.Config{})
	for _, c := range []struct {
		script policy.Script
		want   string
	}{
		{policy.Script{Text: "git $V", Env: map[string]string{"V": "push"}}, "forbid_git_push"},
		{policy.Script{Text: "rm -rf etc", Cwd: "/"}, "forbid_destructive_remove"},
		{policy.Script{Text: "sh", Stdin: "git push"}, "forbid_git_push"},
		{policy.Script{Text: "cat | sh", StdinPending: true}, "unread_stdin"},
		{policy.Script{Text: "wc -l", StdinPending: true}, "allow"},
		{policy.Script{Text: "echo &>/dev/null git push", Shell: "sh"}, "forbid_git_push"},
		{policy.Script{Text: "echo &>/dev/null git push", Shell: "bash"}, "allow"},
		{policy.Script{Text: strings.Repeat("nice ", 200) + "ls"}, "limit_exceeded"},
		{policy.Script{Text: "a=x; " + strings.Repeat("a=$a$a; ", 64)}, "limit_exceeded"},
		{policy.Script{Text: strings.Repeat("$(", 1<<20)}, "limit_exceeded"},
		{policy.Script{Text: "echo $((" + strings.Repeat("(", 1<<20)}, "limit_exceeded"},
	} {
		v := set.Script(policytest.Scope(), c.script)
		if policytest.Outcome(v) != c.want || v.NeedsStdin != (c.want == "unread_stdin") {
			t.Errorf("%.60s: got %+v, want %s", c.script.Text, v, c.want)
		}
	}
}

func TestUnknownWordsAreLeftToTheSpawnCheck(t *testing.T) {
	set, scope := policytest.Compile(t, "merge-locked", policy.Config{}), policytest.Scope()
	scope.SpawnCheck = true
	for script, want := range map[string]string{"git $X": "allow", "ssh h.example git $X": "forbid_unknown_word"} {
		if v := set.Script(scope, policy.Script{Text: script}); policytest.Outcome(v) != want {
			t.Errorf("%s: got %+v, want %s", script, v, want)
		}
	}
}

func TestFile(t *testing.T) {
	for _, c := range []struct {
		policy     string
		op         policy.FileOp
		path, want string
	}{
		{"merge-locked", policy.FileWrite, "a/../.env", "forbid_secret_write"},
		{"merge-locked", policy.FileWrite, ".env.example", "allow"},
		{"merge-locked", policy.FileRead, ".env", "allow"},
		{"merge-locked", policy.FileDelete, "/etc", "forbid_destructive_remove"},
		{"read-only", policy.FileRead, "a", "allow"},
		{"read-only", policy.FileWrite, "a", "default_deny"},
		{"guardrails", policy.FileRead, "a", "default_deny"},
	} {
		if v := policytest.Compile(t, c.policy, policy.Config{}).File(policytest.Scope(), c.op, c.path); policytest.Outcome(v) != c.want {
			t.Errorf("%+v: got %+v", c, v)
		}
	}
}

func TestAScriptOnStdinIsReadWithoutItsNULs(t *testing.T) {
	set := policytest.Compile(t, "merge-locked", policy.Config{})
	for _, stdin := range []string{"gi\x00t push", "git \\\x00\npush", "echo \"$\x00(git push)\""} {
		if got := policytest.Outcome(set.Script(policytest.Scope(), policy.Script{Text: "bash", Stdin: stdin})); got != "forbid_git_push" {
			t.Errorf("%q: got %s", stdin, got)
		}
	}
}
