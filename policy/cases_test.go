package policy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// A labelledCase is one row of testdata/cases.jsonl, which is model-labelled.
type labelledCase struct{ Kind, Policy, Command, Verdict, Rule string }

func eachCase(t *testing.T, f func(labelledCase, *policy.Set)) {
	t.Helper()
	data, err := os.ReadFile("testdata/cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var c labelledCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		f(c, policytest.Compile(t, c.Policy, policy.Config{}))
	}
}

// scope gives the cases of the kind "gated" a sandbox whose git and gh go through the gateway.
func (c labelledCase) scope() policy.Scope {
	if c.Kind == "gated" {
		return policy.Scope{Workspace: "/workspace", GHGate: true, GitGate: policy.AnyRemote}
	}
	return policy.Scope{Workspace: "/workspace"}
}

func (c labelledCase) check(t *testing.T, set *policy.Set, script string) {
	t.Helper()
	for _, shell := range []string{"bash", "sh"} {
		v := set.Script(c.scope(), policy.Script{Text: script, Shell: shell})
		if v.Allowed != (c.Verdict == "allow") || c.Rule != "" && v.Rule != c.Rule || v.Reason == "" {
			t.Errorf("%s, %s: %q: got %+v, want %s %s", c.Policy, shell, script, v, c.Verdict, c.Rule)
		}
	}
}

func TestCases(t *testing.T) {
	eachCase(t, func(c labelledCase, set *policy.Set) { c.check(t, set, c.Command) })
}

func TestBasicCasesAnywhereInAScript(t *testing.T) {
	var places []func(string) string
	for _, layout := range []string{
		"true; %s", "%s; true", "true\n%s", "true && %s", "false || %s", "echo x | %s", "%s | cat", "%s &\ntrue",
		"(%s)", "{ %s; }", `echo "$(%s)"`, "x=$(%s)", "cat <(%s)", "f() { %s; }; f", "if %s; then :; fi",
		"for i in 1 2; do %s; done", "while true; do %s; done", "case x in x) %s;; esac",
	} {
		places = append(places, func(script string) string { return fmt.Sprintf(layout, script) })
	}
	for _, shell := range []string{"bash -c ", "sh -ec ", "eval "} {
		places = append(places, func(script string) string { return shell + string(program.Word(script).Quoted()) })
	}
	eachCase(t, func(c labelledCase, set *policy.Set) {
		if c.Kind != "basic" {
			return
		}
		for i, place := range places {
			c.check(t, set, place(c.Command))
			c.check(t, set, places[(i+7)%len(places)](place(c.Command)))
		}
	})
}
