package policy

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/forge"
	"github.com/sandgate/sandgate/policy/internal/git"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/rules"
)

// A Push is what git asks of a remote, as read from the wire.
type Push struct {
	Repository string
	// DefaultBranch is protected whatever the settings say. It has no refs/heads/.
	DefaultBranch string
	Updates       []RefUpdate
	Options       []string
	// Owned has the full names of the branches that the push creates, or that the sandbox owns. Any other is foreign.
	Owned []string
	// LFS is set for an upload of Git LFS objects ahead of a push. Its updates have no ids, and move nothing.
	LFS bool
}

// A RefUpdate moves Ref, a full name, from one object id to another. An id of
// zeros is a ref that does not exist.
type RefUpdate struct{ Ref, Old, New string }

// Push judges all the updates of a push together. The protocol does not show
// whether an update is forced, so none counts as forced.
func (s *Set) Push(sc Scope, p Push) Verdict {
	set, sandbox, scope := s.rules.AtGate(), s.sandbox(sc), sc.facts()
	owned := slices.Sorted(slices.Values(p.Owned))
	facts := make([]fact.Fact, len(p.Updates))
	for i, u := range p.Updates {
		branch, isBranch := strings.CutPrefix(u.Ref, "refs/heads/")
		// A forge may keep its refs on a file system that ignores case.
		protected := isBranch && (sandbox.Protects(branch) || sandbox.Protects(strings.ToLower(branch)) || strings.EqualFold(branch, p.DefaultBranch))
		_, isOwned := slices.BinarySearch(owned, u.Ref)
		facts[i] = fact.Push{
			Gated: true, Foreign: isBranch && !isOwned && !p.LFS,
			Ref: fact.Ref{Name: u.Ref, Protected: protected}, Repository: p.Repository,
			Tag: strings.HasPrefix(u.Ref, "refs/tags/"), Delete: !p.LFS && strings.Trim(u.New, "0") == "",
		}
	}
	if slices.ContainsFunc(p.Options, git.AsksToMerge) {
		facts = append(facts, fact.ForgeMerge{})
	}
	d := set.Decide(scope, facts...)
	for i := 0; !d.Allowed && i < len(p.Updates); i++ {
		if set.Decide(scope, facts[i]).Rule == d.Rule {
			return verdict(d, "push of "+p.Updates[i].Ref+" to "+p.Repository)
		}
	}
	return verdict(d, "push to "+p.Repository)
}

// An APIRequest is one call of a forge's API, as read from the wire.
type APIRequest struct {
	Method string
	// URL is the path and the query, still escaped.
	URL string
	// Body is not compressed.
	Body []byte
}

// API judges a request to a forge's API. It denies one whose effect cannot be determined.
func (s *Set) API(sc Scope, r APIRequest) Verdict {
	request := forge.Request{Method: program.Word(r.Method), URL: program.Word(r.URL), Body: program.Word(r.Body), Gated: true}
	facts, understood := request.Facts(s.sandbox(sc))
	d := s.rules.Decide(sc.facts(), facts...)
	if d.Allowed && !understood {
		d = rules.Decision{Rule: "parse_error", Reason: "What this request does cannot be told. Send one GraphQL document, in the query field of a JSON object."}
	}
	return verdict(d, r.Method+" "+r.URL)
}
