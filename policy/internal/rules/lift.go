package rules

import (
	"slices"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

// Without returns a view of s in which the rules with these ids forbid nothing.
func (s *Set) Without(ids []string) *Set {
	view := *s
	view.lifted = ids
	return &view
}

// LeaveToGate makes the rules with these ids pass a push that the gate will judge, if the gate can apply them.
func (s *Set) LeaveToGate(ids []string) {
	for _, r := range s.Rules {
		r.leftToGate = r.sameAtGate && slices.Contains(ids, r.ID)
	}
}

// AtGate returns the view of s that the gate judges a push by, in which nothing is left for later.
func (s *Set) AtGate() *Set {
	view := *s
	view.atGate = true
	return &view
}

// BehindAPIGate returns a view of s for a program whose API requests all reach the gate, as LeaveToGate has it for a push.
func (s *Set) BehindAPIGate() *Set {
	view := *s
	view.apiGated = true
	return &view
}

// skips reports whether r is not to be applied to f.
func (s *Set) skips(r *Rule, f fact.Fact) bool {
	if r.leftToGate && r.Forbids {
		switch f := f.(type) {
		case fact.Push:
			if f.Gated && !s.atGate {
				return true
			}
		case fact.ForgeRequest, fact.ForgeMerge, fact.ForgeMoveRef:
			if s.apiGated {
				return true
			}
		}
	}
	return r.Forbids && slices.Contains(s.lifted, r.ID)
}

// sameAtGate reports whether a rule reads only what the gate knows as well as a command line does.
func (u usage) sameAtGate() bool {
	return !slices.Contains(u.entityTypes, "Client") &&
		!slices.ContainsFunc([]types.String{"bare", "force", "repository", "tool", "client", "spawn_check"}, u.needs)
}
