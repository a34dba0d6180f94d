package gateway

import (
	"context"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/activity"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/doctor"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
)

// These types are defined, with their fields, in the packages that own them.
type (
	// A Period counts the calls and denials of two minutes.
	Period = activity.Period
	// A RecentCall sums up a call, a push, a merge or anything that was denied.
	RecentCall = activity.Call
	// PullRequests lists the branches that a sandbox pushed to last, with their pull requests.
	PullRequests = sandbox.PullRequests
	// A BranchStatus is a branch with what its forge last said.
	BranchStatus = sandbox.BranchStatus
	// A PullRequest has the state of each gate that a merge must pass.
	PullRequest = sandbox.PullRequest
)

// An Overview says what protects a sandbox, and what it has done lately in this run of the gateway.
type Overview struct {
	Sandbox Status `json:"sandbox"`
	// Checks are those of [Caller.Doctor] that are about protections. Stale is set while one is under way.
	Checks []Check `json:"checks"`
	Stale  bool    `json:"stale,omitempty"`
	// Periods cover the last hour, oldest first. Calls has the newest first.
	Periods []Period     `json:"periods"`
	Calls   []RecentCall `json:"calls"`
}

// Overview describes the sandbox, if the caller is an operator. It neither wakes it nor keeps it from being idle.
func (a *Access) Overview(ctx context.Context) (o Overview, err error) {
	err = a.watch(ctx, "overview", func(ctx context.Context, s *sandbox.Sandbox) {
		checks, current := doctor.Protections(ctx, s)
		// The record's lines carry the system's time.
		o = Overview{Sandbox: s.Status(), Checks: checks, Stale: !current, Periods: s.Activity.Periods(time.Now()), Calls: s.Activity.Calls()}
	})
	return o, err
}

// PullRequests says how the sandbox's latest branches stand, if the caller is an operator.
// All callers share the forges' answers, which may be two minutes old.
func (a *Access) PullRequests(ctx context.Context) (list PullRequests, err error) {
	err = a.watch(ctx, "pulls", func(ctx context.Context, s *sandbox.Sandbox) { list = s.PullRequests(ctx) })
	return list, err
}

// Mask hides what the record would, and the sandbox's secrets, in text that a door shows to a person.
func (a *Access) Mask(text string) string { return a.sandbox.MaskForOperator(text) }

func (a *Access) watch(ctx context.Context, op string, look func(context.Context, *sandbox.Sandbox)) error {
	return a.do(ctx, call.Op{
		Entry: audit.Entry{Event: audit.Sandbox, Op: op}, Who: call.Operator("watch a sandbox"), Record: call.OnlyFailure, Urgent: true,
		Run: func(ctx context.Context, c *call.Call) error {
			look(ctx, c.Sandbox)
			return nil
		},
	})
}
