package policy

import (
	"strings"

	"github.com/sandgate/sandgate/configs"
	"github.com/sandgate/sandgate/policy/internal/rules"
)

// Builtin returns the sources of the built-in policy called name, and whether
// there is one. Every policy that allows anything includes the guardrails.
func Builtin(name string) ([]Source, bool) {
	// The order of the parts is the precedence of their rules.
	parts, ok := map[string]string{
		"merge-locked":   "lock push merge forge guardrails work",
		"merge-unlocked": "push merge forge guardrails work",
		"topic-branch":   "push forge guardrails work",
		"pull-request":   "pull-request guardrails work",
		"read-only":      "lock push merge forge guardrails read-only",
		"guardrails":     "guardrails",
	}[name]
	var sources []Source
	for part := range strings.FieldsSeq(parts) {
		text, err := configs.Policies.ReadFile("policies/" + part + ".cedar")
		if err != nil {
			return nil, false
		}
		sources = append(sources, Source{Name: rules.BuiltinPrefix + part + ".cedar", Text: string(text)})
	}
	return sources, ok
}
