package policy_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestRestore(t *testing.T) {
	const keepSecrets = `@id("keep") forbid (principal, action == Action::"file:delete", resource) when { context.secret };`
	for _, c := range []struct {
		policy, own, path string
		replaces          bool
		want              string
	}{
		{"merge-locked", "", ".env", true, "allow"},
		{"merge-locked", "", ".git/refs/heads/main", true, "allow"},
		{"merge-locked", "", "/dev/sda", true, "forbid_device_write"},
		{"merge-locked", keepSecrets, ".env", false, "allow"},
		{"merge-locked", keepSecrets, ".env", true, "keep"},
		{"read-only", "", "a", false, "default_deny"},
	} {
		var config policy.Config
		if c.own != "" {
			config.Sources = []policy.Source{{Name: "own", Text: c.own}}
		}
		set := policytest.Compile(t, c.policy, config)
		if got := policytest.Outcome(set.Restore(policytest.Scope(), c.path, c.replaces)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
