package gate

import (
	"context"
	"slices"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// LastPush returns the commit that the sandbox last pushed to a branch of its own, or "".
func (g *Guard) LastPush(forgeURL, repository, branch string) (commit string, at time.Time) {
	b, _ := g.Sandbox.Branches.Get(forgeURL, repository, branch)
	return b.Head, b.PushedAt
}

// Preview returns what API would decide, as the state of a merge gate. It records nothing and asks nobody.
func (g *Guard) Preview(r policy.APIRequest) (state, rule string) {
	set, scope := g.Sandbox.Policy(tool)
	switch v, spec := set.API(scope, r), g.Sandbox.Spec(); {
	case v.Allowed || spec.LogOnly():
		return wire.GatePassed, v.Rule
	case slices.Contains(spec.Policy.Ask, v.Rule):
		return wire.GateAsk, v.Rule
	default:
		return wire.GateFailed, v.Rule
	}
}

// AskOperator holds the request until an operator approves act, whatever the policy's mode.
func (g *Guard) AskOperator(ctx context.Context, rule, reason, command, act string) (id string, err error) {
	client := g.Sandbox.FindSender(false, nil).Client
	return g.Sandbox.Approvals().Ask(ctx, approvals.Request{Sandbox: g.Sandbox.Name, Client: client, Rule: rule, Reason: reason, Command: command, Act: act})
}

// RecordMerge writes a line of the merge gate, under the id of the API request that asked for the merge.
func (g *Guard) RecordMerge(e audit.Entry) (err error) {
	s := g.Sandbox
	if e.Tool = tool; g.decision != nil {
		e.ID = g.decision.ID
	}
	g.Metrics.CountDenial(s.Label(), e)
	switch {
	case e.Verdict == audit.Deny:
		s.Log.Info("refused a merge", "repository", e.Target, "number", e.Evidence.Number)
		_, err = s.Recorder.RecordWithin(events.Quota{Kind: audit.Merge}, e)
		return err
	case e.Merged():
		s.Log.Info("merged a pull request", "repository", e.Target, "number", e.Evidence.Number, "commit", e.Evidence.Commit)
	}
	_, err = s.Recorder.Record(e) // Its API request was within the quota.
	return err
}
