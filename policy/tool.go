package policy

import "github.com/sandgate/sandgate/policy/internal/fact"

// Tool judges a call that runs no command and touches no file. It is allowed
// unless a rule forbids tool:call.
func (s *Set) Tool(sc Scope) Verdict {
	return verdict(s.rules.Decide(sc.facts(), fact.ToolCall{}), sc.Tool)
}
