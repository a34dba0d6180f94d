package policy_test

import (
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
)

func TestDecideHoldsOnlyWhatApprovalsWouldAllow(t *testing.T) {
	const gate = "http://forge.test/"
	compile := func(name string, extra ...policy.Source) *policy.Set {
		sources, _ := policy.Builtin(name)
		set, err := policy.Compile(policy.Config{
			Sources: append(sources, extra...),
			Ask:     []string{"forbid_git_push", "forbid_git_push_bare", "forbid_chmod_777"},
		})
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	locked := compile("merge-locked")
	unlocked := compile("merge-unlocked", policy.Source{Name: "own.cedar", Text: `@id("no_force") forbid (principal, action == Action::"git:push", resource) when { context.force };`})
	for script, want := range map[string]string{
		"ls":                                "",
		"git push /r topic":                 "forbid_git_push",
		"git push /r topic; chmod 777 x":    "forbid_git_push forbid_chmod_777",
		"git push /r main":                  "denied by forbid_git_push_main",
		"git push /r topic; git merge x":    "denied by forbid_git_merge",
		"git push --force /r topic":         "denied by no_force",
		"git push /r topic; (":              "denied by parse_error",
		"git push " + gate + "a/b topic":    "",
		"git push " + gate + "a/b main":     "denied by forbid_git_push_main",
		"git push " + gate + "a/b HEAD":     "forbid_git_push_bare", // The gate cannot see that it is bare.
		"git send-pack " + gate + "a topic": "forbid_git_push",
	} {
		d := locked.Decide(unlocked, policy.Scope{Locked: true, Workspace: "/work", GitGate: gate}, func(set *policy.Set, sc policy.Scope) policy.Verdict {
			return set.Script(sc, policy.Script{Text: script, Shell: "bash"})
		})
		got := strings.Join(d.HeldRules(), " ")
		if !d.Allowed {
			got += "denied by " + d.Rule
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}
