package policy_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func forbidSpawn(condition string) string {
	return `forbid (principal, action == Action::"shell:spawn", resource) when { ` + condition + ` };`
}

func forbidBoxSpawn(condition string) string {
	return strings.Replace(forbidSpawn(condition), "Action::", "Box::Action::", 1)
}

func TestCompileNamesTheMistakeAndItsLine(t *testing.T) {
	for _, c := range [][2]string{
		{"forbid (principal, action, resource)\n\n", "the file ends inside a rule"},
		{"forbd (principal, action, resource);", "syntax error"},
		{`@id("open) forbid (principal, action, resource);`, "syntax error"},
		{`forbid (principal, action == Action::"git:psh", resource);`, `no action Action::"git:psh"`},
		{`forbid (principal, action, resource) when { action == Action::"git:psh" };`, `no action Action::"git:psh"`},
		{`forbid (principal, action in [], resource);`, "is empty"},
		{`forbid (principal == Clinet::"a", action, resource);`, "no entity type Clinet"},
		{`forbid (principal, action, resource is Sandbx);`, "no entity type Sandbx"},
		{`forbid (principal == Sandbox::"a", action, resource);`, "is a Client"},
		{`forbid (principal, action, resource) when { context.program == "a" };`, "test `context has program` first"},
		{`permit (principal, action == Action::"git:push", resource);`, "no effect"},
		{forbidSpawn(`context.progam == "a"`), "no attribute context.progam"},
		{forbidSpawn(`context has progam`), "no attribute context.progam"},
		{forbidSpawn(`principal.name == "a"`), "name"},
		{forbidSpawn(`context.program > 1`), "type error"},
		{forbidSpawn(`context.locked == "true"`), "type error"},
		{forbidSpawn(`context.args like "*a*"`), "type error"},
		{forbidSpawn(`context.command.contains("a")`), "type error"},
		{forbidSpawn(`action == "shell:spawn"`), "type error"},
		{forbidSpawn(`context.program`), "type error"},
		{forbidSpawn(`context.tool == "sandbox_shell"`), `write "sandbox_bash"`},
		{forbidBoxSpawn(`context.input has agr1`), "no attribute context.input.agr1"},
		{forbidBoxSpawn(`principal == Box::Agent::"other"`), `no entity Box::Agent::"other"`},
		{`permit (principal, action in [Box::Action::"shell:spawn", Box::Action::"fs:read"], resource);`, `Box::Action::"fs:read" is not supported`},
		{`forbid (principal, action, resource) when temporal { formerly within 1h x };`, "temporal clauses are not supported"},
	} {
		_, err := policy.Compile(custom("// when temporal {\n" + c[0]))
		if err == nil || !strings.HasPrefix(err.Error(), "policy mine.cedar:2: ") || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: got %v, want line 2 and %q", c[0], err, c[1])
		}
	}
}

func TestAFileWithNoRulesIsRefused(t *testing.T) {
	for _, text := range []string{"", "\ufeff\n", "// Later.\n"} {
		if _, err := policy.Compile(custom(text)); err == nil || !strings.Contains(err.Error(), "mine.cedar: the file has no rules") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestRulesThatLoadAndMatch(t *testing.T) {
	rule := `@description("Café") ` + forbidSpawn(`context.program == "wget"`)
	texts := []string{
		`forbid (principal, action, resource) when { context has program } unless { context.program != "wget" };`,
		`forbid (principal, action, resource) when { context has program && context.program == "wget" };`,
		`forbid (principal, action, resource) when { action == Action::"shell:spawn" && context.program == "wget" };`,
		`forbid (principal is Client, action, resource in Sandbox::"box") when { context has arg1 && context["arg1"] == "x" };`,
		`forbid (principal, action, resource) when { context.input.command == "wget x" };`,
		forbidSpawn(`["sandbox_shell", "sandbox_bash"].contains(context.tool) && context.arg_count == 1`),
		forbidBoxSpawn(`context.input has arg1 && !(context.input has arg2) && !(context.input has credential_reads)`),
	}
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + rule + "\r\n")) {
			data = order.AppendUint16(data, unit)
		}
		texts = append(texts, string(data))
	}
	for _, text := range texts {
		set := policytest.Compile(t, "merge-locked", custom(text))
		for script, want := range map[string]string{"wget x": "mine.cedar:1", "ls": "allow"} {
			if v := set.Script(policytest.Scope(), policy.Script{Text: script}); policytest.Outcome(v) != want {
				t.Errorf("%q: %s: got %+v, want %s", text, script, v, want)
			}
		}
	}
}

func TestBoxPolicyByItself(t *testing.T) {
	set, err := policy.Compile(custom(`
		@id("tools") permit (principal == Box::Agent::"self", action == Box::Action::"shell:spawn", resource == Box::Resource::"unused")
		when { ["git", "npm"].contains(context.input.program) && context.input.cwd like "/workspace*" };
		@id("no_publish") ` + forbidBoxSpawn(`context.input.program == "npm" && context.input.arg1 == "publish"`)))
	if err != nil {
		t.Fatal(err)
	}
	for script, want := range map[string]string{"git status": "allow", "wget x": "default_deny", "npm publish": "no_publish", "npm": "policy_error"} {
		if v := set.Script(policytest.Scope(), policy.Script{Text: script}); policytest.Outcome(v) != want {
			t.Errorf("%s: got %+v, want %s", script, v, want)
		}
	}
}

func TestARuleWithNoIDCanBeDisabled(t *testing.T) {
	c := policy.Config{Sources: []policy.Source{{Name: "/etc/gate/our rules.cedar", Text: forbidSpawn("true")}}}
	v := policytest.Compile(t, "merge-locked", c).Script(policytest.Scope(), policy.Script{Text: "ls"})
	if v.Rule != "our_rules.cedar:1" || !strings.Contains(v.Reason, "disable_rules") || strings.Contains(v.Reason, "/etc") {
		t.Errorf("got %+v", v)
	}
	c.DisableRules = []string{v.Rule}
	if v = policytest.Compile(t, "merge-locked", c).Script(policytest.Scope(), policy.Script{Text: "ls"}); !v.Allowed {
		t.Errorf("once disabled, got %+v", v)
	}
}

func TestExplainGoesOnPastADenial(t *testing.T) {
	var got []string
	for _, v := range policytest.Compile(t, "merge-locked", policy.Config{}).Explain(policytest.Scope(), policy.Script{Text: "ls; git push; ls; git merge a"}) {
		got = append(got, v.Command+": "+v.Rule)
	}
	if want := []string{"ls: permit_work", "git push: forbid_git_push", "git merge a: forbid_git_merge"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
