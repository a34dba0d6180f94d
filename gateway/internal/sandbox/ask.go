package sandbox

import (
	"context"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

// Asks reports whether any rule waits for an operator instead of refusing.
func (spec *Spec) Asks() bool { return len(spec.policies.lockedSources.Ask) > 0 }

// Decide judges one act of a tool by the rules in force at this moment. judge may be called several times.
func (s *Sandbox) Decide(tool string, judge func(*policy.Set, policy.Scope) policy.Verdict) policy.Decision {
	set, scope := s.Policy(tool)
	return set.Decide(s.Spec().policies.unlocked, scope, judge)
}

// An Act is something that a client wants done, and that may need approval.
type Act struct {
	// Decide gives the policy's decision as things now stand.
	Decide func() (policy.Decision, error)
	// Describe gives the Client, Command, Act and Updates of a request for approval. It is called only if one is needed.
	Describe func(held []policy.Verdict) (approvals.Request, error)
}

// Approved lists the rules that an operator has lifted for one act.
type Approved []string

// Hold returns the verdict on act once it needs no more approvals than those in approved, to
// which it adds. It notes their ids in e. The error is one of [approvals.Store.Ask] or of act.
func (s *Sandbox) Hold(ctx context.Context, act Act, approved *Approved, e *audit.Entry) (policy.Verdict, error) {
	var pending error
	// The lock or the rules may change during a wait, so each is followed by a new decision.
	for {
		d, err := act.Decide()
		held := slices.DeleteFunc(d.Held, func(v policy.Verdict) bool { return slices.Contains(*approved, v.Rule) })
		if err != nil || len(held) == 0 {
			return d.Verdict, err
		}
		if pending != nil {
			return policy.Verdict{}, pending
		}
		request, err := act.Describe(held)
		if err != nil {
			return policy.Verdict{}, err
		}
		switch ids, err := s.ask(ctx, request, held); {
		case err == nil:
			e.Approval = joinIDs(e.Approval, ids)
			*approved = append(*approved, policy.Decision{Held: held}.HeldRules()...)
		case fault.From(err).Code == fault.Pending:
			pending = err
		default:
			return policy.Verdict{}, err
		}
	}
}

func (s *Sandbox) ask(ctx context.Context, request approvals.Request, held []policy.Verdict) (ids string, err error) {
	var requests []approvals.Request
	for _, v := range held {
		request.Sandbox, request.Rule, request.Reason = s.Name, v.Rule, v.Reason
		requests = append(requests, request)
	}
	return s.services.Approvals.Ask(ctx, requests...)
}

func joinIDs(a, b string) string { return strings.Trim(a+","+b, ",") }

// NoteRefusal says in e that an act was not approved, and why.
func NoteRefusal(e *audit.Entry, err error) {
	f := fault.From(err)
	if e.Rule, e.Approval = f.Rule, f.Approval; f.Code == fault.Denied {
		e.Verdict = audit.Deny
	} else {
		e.Error = string(f.Code)
	}
}
