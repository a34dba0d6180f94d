package rules

import (
	"testing"

	"github.com/sandgate/sandgate/configs"
	"github.com/sandgate/sandgate/policy/internal/fact"
)

func BenchmarkDecide(b *testing.B) {
	s := New()
	for _, part := range []string{"lock", "push", "merge", "forge", "guardrails", "work"} {
		text, err := configs.Policies.ReadFile("policies/" + part + ".cedar")
		if err == nil {
			err = s.Load(part, string(text), nil)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	scope := &fact.Scope{Client: "agent", Sandbox: "box"}
	for name, f := range map[string]fact.Fact{"spawn": fact.Spawn{Program: "ls"}, "write": fact.FileWrite{}, "push": fact.Push{}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.Decide(scope, f)
			}
		})
	}
}
