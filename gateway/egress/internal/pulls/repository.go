package pulls

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// A Guard is a [forge.Guard] that also knows what the merge gate needs. Nothing merges under any other.
type Guard interface {
	forge.Guard
	// LastPush returns the commit that the sandbox last pushed to a branch of its own, or "".
	LastPush(forgeURL, repository, branch string) (commit string, at time.Time)
	// Preview returns what API would decide, and records nothing.
	// The state is wire.GatePassed, wire.GateFailed or wire.GateAsk.
	Preview(policy.APIRequest) (state, rule string)
	// AskOperator returns the id of an operator's approval of act, which it uses up.
	AskOperator(ctx context.Context, rule, reason, command, act string) (id string, err error)
	// RecordMerge returns nil once an audit.Merge line is in the record.
	RecordMerge(audit.Entry) error
}

var errFilesBehind = errors.New("the forge's list of changed files is cut short, or is not yet that of the head")

// A repository is the subject of one request from a sandbox.
type repository struct {
	name   string // such as acme/app
	forge  *forge.Forge
	client client
	guard  Guard
}

func errSeveralOpen(one, another int) error {
	return fault.New(fault.Conflict, "the branch has several open pull requests, such as %d and %d: give a number", one, another)
}

func newClient(f *forge.Forge, repository string) client {
	if f.Kind() == config.Gitea {
		return newGitea(f, repository)
	}
	return newGitHub(f, repository)
}

func newRepository(guard forge.Guard, f *forge.Forge, name string) (*repository, error) {
	r := &repository{name: name, forge: f, client: newClient(f, name)}
	if f.Kind() == config.GitLab {
		return nil, fault.New(fault.Forbidden, "merging is not supported on GitLab, and neither is sandgate-pr: "+
			"open a merge request with `git push -o merge_request.create`, and leave the merge to a person")
	}
	var ok bool
	if r.guard, ok = guard.(Guard); !ok {
		return nil, fault.New(fault.Forbidden, "this gateway does not handle pull requests on %s", f.URL)
	}
	return r, nil
}

// route is the path by which the policy and the record know a pull request.
func (r *repository) route(number int) string {
	return "/repos/" + r.name + "/pulls/" + strconv.Itoa(number)
}

func (r *repository) mergeCall(number int) policy.APIRequest {
	return policy.APIRequest{Method: http.MethodPut, URL: r.route(number) + "/merge"}
}

func (r *repository) lastPush(pr pullRequest) (string, time.Time) {
	return r.guard.LastPush(r.forge.URL.String(), r.name, pr.Branch)
}

// gather asks the forge for the facts of a pull request.
func (r *repository) gather(ctx context.Context, number int) (f facts, err error) {
	f.rules = r.forge.Merge()
	if f.pr, err = r.client.Get(ctx, number); err != nil {
		return f, err
	}
	if f.pr.Number != number || f.pr.Head == "" || f.pr.Base == "" {
		return f, unreadable(r.route(number))
	}
	f.pushed, f.pushedAt = r.lastPush(f.pr)
	if f.checks, err = r.client.Checks(ctx, f.pr.Head); err != nil {
		return f, err
	}
	if f.reviews, err = r.client.Reviews(ctx, number); err != nil || f.rules == nil {
		return f, err
	}
	if f.account, err = r.client.Account(ctx); err != nil {
		return f, err
	}
	if f.baseChangedAt, err = r.client.BaseChangedAt(ctx, number); err != nil || f.pr.State != stateOpen {
		return f, err
	}
	if f.files, err = r.client.Files(ctx, f.pr); errors.Is(err, errFilesBehind) {
		f.filesBehind, err = true, nil
	}
	return f, err
}

func (r *repository) status(ctx context.Context, number int) (wire.PullStatus, error) {
	f, err := r.gather(ctx, number)
	if err != nil {
		return wire.PullStatus{}, err
	}
	v := check(f)
	switch state, rule := r.guard.Preview(r.mergeCall(number)); state {
	case wire.GatePassed:
		v.add(gatePolicy, state, "the sandbox's policy allows a merge")
	case wire.GateAsk:
		v.add(gatePolicy, state, "the rule "+rule+" holds a merge for an operator's approval")
	default:
		v.add(gatePolicy, wire.GateFailed, "the rule "+rule+" denies a merge in this sandbox; the pull-request policy allows it")
	}
	for i, c := range f.checks {
		f.checks[i].Required = f.rules != nil && slices.Contains(f.rules.Checks, c.Name)
	}
	has := func(state string) bool {
		return slices.ContainsFunc(v.gates, func(g wire.MergeGate) bool { return g.State == state })
	}
	return wire.PullStatus{
		Repository: r.name, Number: number, URL: f.pr.URL, Title: f.pr.Title, State: f.pr.State,
		Branch: f.pr.Branch, Base: f.pr.Base, Head: f.pr.Head,
		Ready: len(v.missing()) == 0, Waiting: has(wire.GatePending) && !has(wire.GateFailed),
		Gates: v.gates, Checks: append([]wire.PullCheck{}, f.checks...), Reviews: append([]wire.PullReview{}, f.reviews...),
	}, nil
}
