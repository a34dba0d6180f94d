package policy_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
)

func TestEveryDenialSaysWhatToDoInstead(t *testing.T) {
	advice := regexp.MustCompile(`\binstead\b|[.;] (?i:ask|commit|correct|keep|leave|name|pass|push|put|split|use|work|write) `)
	setting := regexp.MustCompile(`disable_rules|allow_secret_files|sandgate unlock`)
	denials := 0
	eachCase(t, func(c labelledCase, set *policy.Set) {
		v := set.Script(c.scope(), policy.Script{Text: c.Command, Shell: "bash"})
		if v.Allowed {
			return
		}
		denials++
		if !advice.MatchString(v.Reason) {
			t.Errorf("%s: %s gives no advice: %s", c.Command, v.Rule, v.Reason)
		}
		if strings.HasPrefix(v.Rule, "forbid_") && !setting.MatchString(v.Reason) {
			t.Errorf("%s: %s does not say what lifts it: %s", c.Command, v.Rule, v.Reason)
		}
	})
	if denials == 0 {
		t.Error("no case was denied")
	}
}
