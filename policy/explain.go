package policy

import (
	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/shell"
)

// Explain returns a verdict for each distinct command and redirection in a
// script, in the order found. Unlike [Set.Script], which gives the verdict on
// the whole, it goes on past a denial. It ends where the script cannot be read.
func (s *Set) Explain(sc Scope, script Script) []Verdict {
	scope, site := sc.facts(), s.site(sc)
	var found []Verdict
	seen := map[Verdict]bool{}
	// Script reports why a reading ended early.
	_, _ = shell.Read(site, s.programs, script.run(site), func(command string, facts []fact.Fact) bool {
		if v := verdict(s.rules.Decide(scope, facts...), command); v.Rule != "" && !seen[v] {
			seen[v] = true
			found = append(found, v)
		}
		return true
	})
	return found
}
