package policy_test

import (
	"math/rand/v2"
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

// FuzzScript looks for a panic, a hang, or a verdict that does not explain itself.
func FuzzScript(f *testing.F) {
	for seed := range uint64(40) {
		f.Add((&grammar{Rand: rand.New(rand.NewPCG(seed, 2))}).script("status", int(seed%3)))
	}
	for _, script := range []string{
		"a=(x y); a[1]=z; v=abc; echo ${a[-1]} ${a[@]:1:2} ${v: -1} ${v/a/b} ${v^^} ${!v} ${v@Q} ${@:2} $((v++))",
		"cat <<E\n${a.b} `(` $((a b))\nE\r\n", "echo ab | rev | tr a-z b | xxd -r -p | tail -1 | xargs -I{} parallel {} ::: a",
		"exec 3<<<a; read -a b <&3; printf -v c %5s%q d > >(sh); sudo -u a env -S 'su -c b' \xe9",
	} {
		f.Add(script)
	}
	set := policytest.Compile(f, "merge-locked", policy.Config{})
	f.Fuzz(func(t *testing.T, script string) {
		if v := set.Script(policytest.Scope(), policy.Script{Text: script}); v.Rule == "" || !v.Allowed && v.Reason == "" {
			t.Errorf("the verdict does not explain itself: %+v", v)
		}
	})
}
