package gate

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/quote"
	"github.com/sandgate/sandgate/policy"
)

// maxShownScript is the longest script that is shown beside the request that it sent.
const maxShownScript = 2 << 10

// A request is a push or an API request, as the policy and an operator see it.
type request struct {
	judge func(*policy.Set, policy.Scope) policy.Verdict
	// describe gives the Command, Act and Updates of a request for approval.
	describe func() approvals.Request
	entry    audit.Entry
	writes   bool
}

// PostponeApproval implements [egress.Asker].
func (g *Guard) PostponeApproval(site string) (ask func(context.Context) error) {
	g.postponing, g.site = true, site
	return func(ctx context.Context) error {
		held := g.held
		if g.postponing, g.held = false, nil; held == nil {
			return nil
		}
		return held(ctx)
	}
}

// judge decides on r, or leaves that to the function of PostponeApproval if r needs approval.
func (g *Guard) judge(r request) error {
	s := g.Sandbox
	d := s.Decide(tool, r.judge)
	var sender sandbox.Sender
	if push := r.entry.Event == audit.Push; push || len(d.Held) > 0 && r.entry.Event == audit.API {
		sender = s.FindSender(push, d.HeldRules())
	}
	switch {
	case len(d.Held) == 0:
	case r.entry.Event == audit.LFS: // It moves no ref, and the push that follows it asks.
	case g.postponing:
		g.held = func(ctx context.Context) error { return g.hold(ctx, r, sender) }
		return nil
	default:
		d.Verdict = d.Held[0]
	}
	return g.decide(d.Verdict, r.entry, r.writes)
}

func (g *Guard) hold(ctx context.Context, r request, sender sandbox.Sender) error {
	s, e, asked := g.Sandbox, r.entry, r.describe()
	asked.Client, e.Client = sender.Client, sender.Client
	asked.Forge = g.site
	// Two forges can have repositories of one name.
	asked.Act += " on " + g.site
	asked.Command += "\n# on " + g.site
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c := sender.Command; c != nil {
		defer c.OnEnd(cancel)() // A push that has been killed must not use up the approval.
		if len(c.Text) <= maxShownScript {
			asked.Command += "\n# sent by " + c.Text
		}
	}
	v, err := s.Hold(ctx, sandbox.Act{
		Decide:   func() (policy.Decision, error) { return s.Decide(tool, r.judge), nil },
		Describe: func([]policy.Verdict) (approvals.Request, error) { return asked, nil },
	}, &sender.Approved, &e)
	if c := sender.Command; c != nil {
		c.NoteAnswer(asked.Act, e.Approval, err)
	}
	if err == nil {
		return g.decide(v, e, r.writes)
	}
	e.Tool = tool
	sandbox.NoteRefusal(&e, err)
	_, _ = s.Recorder.RecordWithin(events.Quota{Kind: e.Event}, e) // It is refused whether or not that can be written.
	g.Metrics.CountDenial(s.Label(), e)
	g.count(e.Event, string(fault.From(err).Code))
	return fault.From(err)
}

// describePush binds an approval to the repository, the refs and the commits that they are to have.
func describePush(p policy.Push) (r approvals.Request) {
	words := []string{"git", "push", p.Repository}
	for _, u := range p.Updates {
		words = append(words, u.New+":"+u.Ref)
		r.Updates = append(r.Updates, approvals.Update{Repository: p.Repository, Ref: u.Ref, Old: u.Old, New: u.New})
	}
	for _, option := range p.Options {
		words = append(words, "--push-option="+option)
	}
	r.Command, r.Act = quote.Words(words...), fmt.Sprintf("push %q", words)
	return r
}

func describeAPI(r policy.APIRequest) approvals.Request {
	return approvals.Request{
		Command: fmt.Sprintf("%s %s %s", r.Method, r.URL, r.Body),
		Act:     fmt.Sprintf("api %q %q %x", r.Method, r.URL, sha256.Sum256(r.Body)),
	}
}
