package pulls

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// ruleGates is the gate's own refusal, which no policy, mode or approval lifts.
	ruleGates         = "merge_gates_open"
	ruleProtectedPath = "merge_protected_path"
	// A forge works out conflicts and changed files in the background after a push. A merge waits this long for it.
	conflictPolls, conflictPollInterval = 20, 500 * time.Millisecond
)

// A MergeRequest asks for one pull request to be merged now.
type MergeRequest struct {
	// Repository is one that the forge lists, such as acme/app.
	Repository string
	Number     int
	// Head and Method are optional. The merge is refused unless they
	// are the pull request's head and the configured method.
	Head, Method string
}

// Merge merges a pull request if every gate has passed, and records the decision and the outcome.
// guard is that of one request, and the caller must already have had its API method allow the
// merge. The error is a *fault.Error that the sandbox may read.
func Merge(ctx context.Context, guard forge.Guard, f *forge.Forge, request MergeRequest) (wire.PullMerged, error) {
	r, err := newRepository(guard, f, request.Repository)
	if err != nil {
		return wire.PullMerged{}, err
	}
	return r.merge(ctx, request)
}

// An attempt is one request to merge, with what is known so far.
type attempt struct {
	*repository
	MergeRequest
	facts    facts
	evidence audit.Evidence
}

func (r *repository) merge(ctx context.Context, request MergeRequest) (wire.PullMerged, error) {
	a := &attempt{repository: r, MergeRequest: request, evidence: audit.Evidence{Number: request.Number}}
	missing := a.check(ctx)
	if pr := a.facts.pr; pr.State == stateMerged && !pr.Fork && a.facts.pushed != "" && pr.Head == a.facts.pushed {
		// The answer to an earlier request may have been lost.
		return wire.PullMerged{Number: pr.Number, URL: pr.URL, Base: pr.Base, Head: pr.Head, Commit: pr.MergeCommit, Already: true}, nil
	}
	if len(missing) == 1 && missing[0].State == wire.GateAsk {
		asked := a.act()
		if err := a.askOperator(ctx); err != nil {
			return wire.PullMerged{}, err
		}
		// Anything may have changed during the wait.
		if missing = a.check(ctx); len(missing) == 1 && missing[0].State == wire.GateAsk && a.act() == asked {
			missing = nil
		}
	}
	if len(missing) > 0 {
		return wire.PullMerged{}, a.refuse(audit.MergeDecision, missing)
	}
	if err := a.record(audit.Entry{Op: audit.MergeDecision, Verdict: audit.Allow}); err != nil {
		return wire.PullMerged{}, err
	}
	// The outcome must reach the record even if the sandbox hangs up.
	return a.send(context.WithoutCancel(ctx), conflictPolls)
}

func failed(gate, format string, args ...any) []wire.MergeGate {
	return []wire.MergeGate{{Name: gate, State: wire.GateFailed, Detail: fmt.Sprintf(format, args...)}}
}

func unknown(err error) []wire.MergeGate {
	return failed(gateForge, "the gates cannot be checked, since %v", err)
}

// check reads the facts afresh, and returns the gates that have not passed.
func (a *attempt) check(ctx context.Context) []wire.MergeGate {
	rules := a.forge.Merge()
	switch {
	case rules == nil:
		return failed(gateSettings, noMergeBlock)
	case a.Method != "" && a.Method != rules.Method:
		return failed(gateSettings, "the method here is %s, not %.20q: ask for that one", rules.Method, a.Method)
	}
	for poll := 0; ; poll++ {
		f, err := a.gather(ctx, a.Number)
		if err != nil {
			return unknown(err)
		}
		v := check(f)
		if a.Head != "" && a.Head != f.pr.Head {
			v.add(gateHead, wire.GateFailed, fmt.Sprintf("the head is %s, not %.64q as the request says", f.pr.Head, a.Head))
		}
		a.facts, a.evidence = f, audit.Evidence{
			Number: a.Number, URL: f.pr.URL, Branch: f.pr.Branch, Base: f.pr.Base, Commit: f.pr.Head, Method: rules.Method,
			Checks: v.checks, Reviewers: v.approvers, ProtectedPaths: v.protected, Approval: a.evidence.Approval,
		}
		if poll == conflictPolls || !waitsOnlyForForge(v.missing()) {
			return v.missing()
		}
		select {
		case <-time.After(conflictPollInterval):
		case <-ctx.Done():
			return v.missing()
		}
	}
}

func waitsOnlyForForge(missing []wire.MergeGate) (waits bool) {
	for _, g := range missing {
		if (g.Name == gateConflicts || g.Name == gatePaths) && g.State == wire.GatePending {
			waits = true
		} else if g.State != wire.GateAsk {
			return false
		}
	}
	return waits
}

// act is what an operator's approval is bound to.
func (a *attempt) act() string {
	return fmt.Sprintf("merge %q", append([]string{a.forge.URL.String(), strings.ToLower(a.route(a.Number)), a.facts.pr.Head, a.facts.pr.Base}, a.evidence.ProtectedPaths...))
}

func (a *attempt) askOperator(ctx context.Context) (err error) {
	pr := a.facts.pr
	paths := somePaths(a.evidence.ProtectedPaths)
	command := fmt.Sprintf("merge %s#%d at %s into %s, which changes %s", a.name, pr.Number, pr.Head, pr.Base, paths)
	a.evidence.Approval, err = a.guard.AskOperator(ctx, ruleProtectedPath, "A change to a protected path needs an operator's approval: "+pr.URL, command, a.act())
	return err
}

// send asks the forge to merge. The forge holds the merge to the head, but takes no
// base to hold it to, so the pull request is read once more at the last moment.
func (a *attempt) send(ctx context.Context, retries int) (wire.PullMerged, error) {
	pr := a.facts.pr
	now, err := a.client.Get(ctx, a.Number)
	if err != nil {
		return wire.PullMerged{}, a.refuse(audit.MergeFailed, unknown(err))
	}
	if pushed, at := a.lastPush(pr); now.Head != pr.Head || now.Base != pr.Base || pushed != pr.Head || !at.Equal(a.facts.pushedAt) {
		return wire.PullMerged{}, a.refuse(audit.MergeFailed, failed(gateHead, "the head or the base changed while the gates were checked"))
	}
	commit, err := a.client.Merge(ctx, pr, a.evidence.Method)
	if answer, ok := errors.AsType[*statusError](err); ok && answer.status < http.StatusInternalServerError {
		// Gitea says this while it looks for conflicts, which it can begin at any moment.
		if retries > 0 && answer.status == http.StatusMethodNotAllowed && strings.Contains(answer.message, "try again later") {
			time.Sleep(conflictPollInterval)
			return a.send(ctx, retries-1)
		}
		return wire.PullMerged{}, a.refuse(audit.MergeFailed, failed(gateForge, "%v", err))
	}
	if err != nil {
		// The forge may have merged before it failed to answer.
		if now, lookErr := a.client.Get(ctx, a.Number); lookErr == nil && now.State == stateMerged && now.Head == pr.Head {
			commit, err = now.MergeCommit, nil
		}
	}
	if err != nil {
		_ = a.record(audit.Entry{Op: audit.MergeFailed, Verdict: audit.Allow, Error: string(fault.Unreachable), Reason: err.Error()})
		return wire.PullMerged{}, fault.New(fault.Unreachable, "the gates had passed, but the forge did not confirm the merge: %v. It is safe to try again", err)
	}
	a.evidence.MergeCommit = commit
	_ = a.record(audit.Entry{Op: audit.MergeDone, Verdict: audit.Allow, Status: http.StatusOK}) // The decision has the same evidence.
	return wire.PullMerged{Number: pr.Number, URL: pr.URL, Base: pr.Base, Head: pr.Head, Commit: commit}, nil
}

func (a *attempt) record(e audit.Entry) error {
	e.Event, e.Target, e.Evidence = audit.Merge, a.name, new(a.evidence)
	return a.guard.RecordMerge(e)
}

// refuse records a refusal, and returns the error that tells the agent what is missing.
func (a *attempt) refuse(op string, missing []wire.MergeGate) error {
	lines := make([]string, len(missing))
	for i, g := range missing {
		lines[i] = g.Name + ": " + g.Detail
	}
	_ = a.record(audit.Entry{Op: op, Verdict: audit.Deny, Rule: ruleGates, Reason: strings.Join(lines, ". ")})
	subject := "The pull request"
	if a.Number > 0 {
		subject = fmt.Sprintf("%s#%d", a.name, a.Number)
	}
	return &fault.Error{Code: fault.Denied, Rule: ruleGates, Message: fmt.Sprintf(
		"sandgate: denied by %s: %s was not merged.\n- %s\n`sandgate-pr status` shows each gate, the checks and the reviews.",
		ruleGates, subject, strings.Join(lines, "\n- "))}
}
