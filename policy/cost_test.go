package policy_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

// numbered repeats line n times, with its number in place of %d.
func numbered(line string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, line+"\n", i)
	}
	return b.String()
}

// judge returns the outcome for script, and how many bytes were allocated to reach it.
func judge(set *policy.Set, script string) (outcome string, allocated uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	outcome = policytest.Outcome(set.Script(policytest.Scope(), policy.Script{Text: script, Shell: "bash"}))
	runtime.ReadMemStats(&after)
	return outcome, after.TotalAlloc - before.TotalAlloc
}

// All that is allocated, garbage included, is an upper bound on the peak.
func TestScriptMemoryIsBounded(t *testing.T) {
	set, repeat := policytest.Compile(t, "merge-locked", policy.Config{}), strings.Repeat
	const over = "limit_exceeded"
	for _, c := range []struct{ name, script, want string }{
		{"lines in a block", "{\n" + repeat("a\n", 1<<20) + "}", over},
		{"pipeline", repeat("a|", 1<<19) + "a", over},
		{"words", "echo " + repeat("a ", 2<<20), over},
		{"parts of a word", "echo " + repeat("$a", 1<<20), over},
		{"words from a variable", "a='" + repeat("a ", 2<<20) + "'; echo $a", over},
		{"code in eval", "eval '{ " + repeat("a;", 1<<20) + " }'", over},
		{"copies of a text", "a=" + repeat("x", 2<<20) + "\n" + numbered("v%d=$a", 100), over},
		{"files in a long directory", "cd " + repeat("x", 1<<18) + "; touch " + repeat("a ", 1000), over},
		{"quoted here-document", heredoc(8 << 20), "allow"},
		{"here-document with variables", "cat >a <<EOF\n" + repeat("Some text, with $HOME in it; and (much) more text after that.\n", 1<<16) + "EOF\n", "allow"},
		{"a push after a here-document", heredoc(4<<20) + "git push", "forbid_git_push"},
	} {
		if got, allocated := judge(set, c.script); got != c.want || allocated > 150e6 {
			t.Errorf("%s: got %s with %d MB, want %s within 150 MB", c.name, got, allocated/1e6, c.want)
		}
	}
}

func TestManyVariablesCostLinearly(t *testing.T) {
	set := policytest.Compile(t, "merge-locked", policy.Config{})
	for _, line := range []string{
		"export v%d=x; ls", "export v%d=x; git status", "export v%d=x; ls | cat", "v%d=x; ls && ls",
		"v%d=$(ls)", "export v%d=x; nice ls", "export v%d=x; sh -c ls",
	} {
		_, small := judge(set, numbered(line, 400))
		if got, large := judge(set, numbered(line, 4000)); got != "allow" || large > 15*small {
			t.Errorf("%s: got %s, and ten times the lines allocate %d times as much", line, got, large/small)
		}
	}
}

// leavingFiles ends a context when it is first asked about a file, and counts the questions.
type leavingFiles struct {
	leave func()
	asked int
}

func (f *leavingFiles) Peek(string) (string, bool) { return "", false }

func (f *leavingFiles) Missing(string) bool {
	f.asked++
	f.leave()
	return true
}

func TestCheckEndsWhenItsCallerLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	files, scope := &leavingFiles{leave: leave}, policytest.Scope()
	scope.Files, scope.SpawnCheck = files, true
	script := policy.Script{Text: numbered("openssl genrsa -out k%d.pem", 100)}
	v := policytest.Compile(t, "merge-locked", policy.Config{}).ScriptContext(ctx, scope, script)
	if v.Allowed || v.Rule != "canceled" || files.asked != 1 {
		t.Errorf("got %+v after %d commands", v, files.asked)
	}
}

// BenchmarkScale judges each script at one and ten times a size. To see its peak memory, run one case alone.
func BenchmarkScale(b *testing.B) {
	set := policytest.Compile(b, "merge-locked", policy.Config{})
	for _, c := range []struct {
		name   string
		size   int
		script func(n int) string
	}{
		{"block", 400_000, func(n int) string { return "{\n" + strings.Repeat("a\n", n) + "}" }},
		{"words", 400_000, func(n int) string { return "echo " + strings.Repeat("a ", n) }},
		{"heredoc", 1_600_000, heredoc},
		{"exports", 400, func(n int) string { return numbered("export v%d=x; ls", n) }},
	} {
		for _, n := range []int{c.size, 10 * c.size} {
			b.Run(fmt.Sprintf("%s-%d", c.name, n), func(b *testing.B) {
				script := policy.Script{Text: c.script(n), Shell: "bash"}
				b.ReportAllocs()
				for b.Loop() {
					set.Script(policytest.Scope(), script)
				}
			})
		}
	}
}
