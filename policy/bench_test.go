package policy_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func heredoc(size int) string {
	const line = "print(f(x), 'git push', \"$HOME\")\n"
	return "cat > a.py <<'EOF'\n" + strings.Repeat(line, size/len(line)) + "EOF\n"
}

// BenchmarkScript has two sizes of each large script, whose MB/s show whether time is linear.
func BenchmarkScript(b *testing.B) {
	set := policytest.Compile(b, "merge-locked", policy.Config{})
	const typical = "cd /workspace/app && python -m pytest tests -x -q 2>&1 | tail -20\n"
	encoded := base64.StdEncoding.EncodeToString(make([]byte, 768<<10))
	for _, c := range []struct{ name, script string }{
		{"git", "git status --short"},
		{"typical", typical},
		{"heredoc-1MiB", heredoc(1 << 20)},
		{"heredoc-4MiB", heredoc(4 << 20)},
		{"encoded-write-1MiB", "mkdir -p \"$(dirname a/b)\" && base64 -d << 'EOF' > a/b\n" + encoded + "\nEOF"},
		{"lines-1000", strings.Repeat(typical, 1000)},
		{"lines-4000", strings.Repeat(typical, 4000)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.script)))
			b.ReportAllocs()
			for b.Loop() {
				if v := set.Script(policytest.Scope(), policy.Script{Text: c.script}); !v.Allowed {
					b.Fatal(v.Reason)
				}
			}
		})
	}
}
