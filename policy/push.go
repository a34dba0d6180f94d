package policy

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/git"
)

// A Push is what git asks of a remote, as read from the wire.
type Push struct {
	Repository string
	// DefaultBranch is protected whatever the settings say. It has no refs/heads/.
	DefaultBranch string
	Updates       []RefUpdate
	Options       []string
}

// A RefUpdate moves Ref, a full name, from one object id to another. An id of
// zeros is a ref that does not exist.
type RefUpdate struct{ Ref, Old, New string }

// Push judges all the updates of a push together. The protocol does not show
// whether an update is forced, so none counts as forced.
func (s *Set) Push(sc Scope, p Push) Verdict {
	sandbox, scope := s.sandbox(sc), sc.facts()
	facts := make([]fact.Fact, len(p.Updates))
	for i, u := range p.Updates {
		branch, isBranch := strings.CutPrefix(u.Ref, "refs/heads/")
		// A forge may keep its refs on a file system that ignores case.
		protected := isBranch && (sandbox.Protects(branch) || sandbox.Protects(strings.ToLower(branch)) || strings.EqualFold(branch, p.DefaultBranch))
		facts[i] = fact.Push{
			Ref: fact.Ref{Name: u.Ref, Protected: protected}, Repository: p.Repository,
			Tag: strings.HasPrefix(u.Ref, "refs/tags/"), Delete: strings.Trim(u.New, "0") == "",
		}
	}
	if slices.ContainsFunc(p.Options, git.AsksToMerge) {
		facts = append(facts, fact.ForgeMerge{})
	}
	d := s.rules.Decide(scope, facts...)
	for i := 0; !d.Allowed && i < len(p.Updates); i++ {
		if s.rules.Decide(scope, facts[i]).Rule == d.Rule {
			return verdict(d, "push of "+p.Updates[i].Ref+" to "+p.Repository)
		}
	}
	return verdict(d, "push to "+p.Repository)
}
