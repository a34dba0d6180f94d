package gateway

import (
	"context"
	"slices"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
)

type (
	// An Approval is a request that a rule in policy.ask made, and what has become of it.
	Approval = approvals.Approval
	// An ApprovalState is how far such a request has got.
	ApprovalState = approvals.State
	// An Answer is an operator's decision on one.
	Answer = approvals.Answer
)

// ApprovalPending is the state of a request that waits for an answer.
const ApprovalPending = approvals.Pending

// Approvals returns the caller's approvals, or for an operator everyone's, oldest
// first. Unless state is empty, it returns only those in that state.
func (c *Caller) Approvals(ctx context.Context, state ApprovalState) (list []Approval, err error) {
	err = c.readApprovals(ctx, func() error {
		if state != "" && !slices.Contains(approvals.States(), state) {
			return fault.New(fault.BadInput, "state must be one of %v, not %.40q", approvals.States(), state)
		}
		list = slices.DeleteFunc(c.gateway.approvals.List(), func(a Approval) bool { return !c.sees(a) || state != "" && a.State != state })
		return nil
	})
	return list, err
}

// Approval returns one approval. Another client's looks like one that does not exist, except to an operator.
func (c *Caller) Approval(ctx context.Context, id string) (approval Approval, err error) {
	err = c.readApprovals(ctx, func() error {
		a, found := c.gateway.approvals.Get(id)
		if !found || !c.sees(a) {
			return approvals.NotFound(id)
		}
		approval = a
		return nil
	})
	return approval, err
}

func (c *Caller) sees(a Approval) bool { return c.client.Operator || a.Client == c.client.Name }

func (c *Caller) readApprovals(ctx context.Context, read func() error) error {
	return c.caller().Do(ctx, nil, call.Op{
		Entry: audit.Entry{Event: audit.Approval, Op: "read"}, Who: call.Anyone, Record: call.OnlyFailure, Urgent: true,
		Run: func(context.Context, *call.Call) error { return read() },
	})
}

// Answer approves or denies a pending request, if the caller is an operator.
func (c *Caller) Answer(ctx context.Context, id string, answer Answer) (approval Approval, err error) {
	err = c.caller().Do(ctx, nil, call.Op{
		// The store writes the line of an answer that counts, in order with the request's other lines.
		Entry: audit.Entry{Event: audit.Approval, Op: "answer", Approval: id}, Record: call.OnlyFailure,
		Who: call.Operator("answer a request for approval"), Urgent: true,
		Run: func(_ context.Context, answering *call.Call) (err error) {
			approval, err = c.gateway.approvals.Answer(id, answer, c.client.Name, answering.Door)
			return err
		},
	})
	return approval, err
}

// sandboxForApprovals finds a sandbox for the store of approvals.
func (g *Gateway) sandboxForApprovals(name string) (approvals.Sandbox, bool) {
	for _, s := range g.sandboxes.All() {
		if s.Name == name {
			return s.ForApprovals(), true
		}
	}
	return approvals.Sandbox{}, false
}
