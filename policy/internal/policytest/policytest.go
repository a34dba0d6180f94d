// Package policytest has helpers for testing a program's reader through a complete policy.
package policytest

import (
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
)

// Scope is a sandbox with every directory known.
func Scope() policy.Scope {
	return policy.Scope{Client: "agent", Sandbox: "box", Tool: "sandbox_bash", Workspace: "/workspace", Home: "/home/agent", TempDir: "/tmp/private"}
}

// Compile returns the built-in policy called name with the settings in c. The
// sources of c follow its own.
func Compile(t testing.TB, name string, c policy.Config) *policy.Set {
	t.Helper()
	sources, ok := policy.Builtin(name)
	if !ok {
		t.Fatalf("there is no built-in policy %q", name)
	}
	c.Sources = append(sources, c.Sources...)
	set, err := policy.Compile(c)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// Expect judges each line of table by a built-in policy. A line is "allow" or
// the id of the rule that denies, then a space and the script.
func Expect(t *testing.T, name, table string) {
	t.Helper()
	set := Compile(t, name, policy.Config{})
	for line := range strings.Lines(strings.TrimSpace(table)) {
		want, script, _ := strings.Cut(strings.TrimSpace(line), " ")
		if got := Outcome(set.Script(Scope(), policy.Script{Text: script, Shell: "bash"})); got != want {
			t.Errorf("%s: %s: got %s, want %s", name, script, got, want)
		}
	}
}

// Outcome is "allow", or the id of the rule that denied.
func Outcome(v policy.Verdict) string {
	if v.Allowed {
		return "allow"
	}
	return v.Rule
}
