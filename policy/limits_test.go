package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestLimits(t *testing.T) {
	set, repeat := policytest.Compile(t, "merge-locked", policy.Config{}), strings.Repeat
	const over = "limit_exceeded"
	callTree := `f0() { "$@"; }; `
	for i := range 30 {
		callTree += fmt.Sprintf(`f%d() { f%d "$@"; f%[2]d "$@"; }; `, i+1, i)
	}
	for _, c := range []struct{ name, script, want string }{
		{"size", repeat("#", 16<<20+1), over},
		{"statements", repeat("a;", 4<<20), over},
		{"functions that call each other", callTree + "f30 ls", "allow"},
		{"a push after them", callTree + "f30 ls; f0 git push", "forbid_git_push"},
		{"subshells", repeat("( ", 101) + "a" + repeat(" )", 101), over},
		{"unclosed subshells", repeat("( ", 1<<20), over},
		{"defaults", "echo " + repeat("${a:-", 1<<18), over},
		{"negations", "echo $((" + repeat("!", 1<<20) + "1))", over},
		{"test groups", "[[ " + repeat("( ", 1<<20), over},
		{"operators", "echo $((" + repeat("1+", 20_000) + "1))", over},
		{"wrappers", repeat("nice ", 101) + "a", over},
		{"eval of itself", `a='eval "$a"'; eval "$a"`, over},
		{"doubling text", "a=x; " + repeat("a=$a$a; ", 40), over},
		{"doubling file", "echo x >a; " + repeat("cat a a >>a; ", 40), over},
		{"doubling calls", `a=:; b='eval "$a;$a"'; ` + repeat(`a="$a;$a"; `, 18) + "eval $b", over},
		{"nesting below the limit", repeat("( ", 90) + "a" + repeat(" )", 90), "allow"},
		{"long list", repeat("a && ", 5000) + "git push", "forbid_git_push"},
		{"long pipeline", repeat("a | ", 5000) + "git push", "forbid_git_push"},
		{"many braces", "echo " + repeat("{a,b}", 60) + " {1..999999999} " + repeat("{", 1<<18), "allow"},
		{"wide printf", "printf %999999999s a | cat", "allow"},
		{"large here-document", heredoc(4 << 20), "allow"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := policytest.Outcome(set.Script(policytest.Scope(), policy.Script{Text: c.script})); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
