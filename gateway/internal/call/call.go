package call

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/screen"
	"github.com/sandgate/sandgate/policy"
)

// A Call is an [Op] on its way through [Caller.Do]. One goroutine uses it at a time.
type Call struct {
	Caller
	// Sandbox is nil for an operation on the gateway as a whole.
	Sandbox *sandbox.Sandbox
	// Entry is what the record will say. Decide and Run may add to it.
	Entry audit.Entry
	// Stdout and Stderr lead to those of the Op.
	Stdout, Stderr io.Writer
	// Runner is nil until Connect.
	Runner *link.Runner

	op       Op
	approved sandbox.Approved
	recorder *events.Recorder
	began    time.Time
	// decision is Entry as it was written before Run, or nil.
	decision *audit.Entry
	flushes  []func() error
	deferred []func()
}

func (c Caller) begin(s *sandbox.Sandbox, op Op) *Call {
	call := &Call{Caller: c, Sandbox: s, Entry: op.Entry, Stdout: op.Stdout, Stderr: op.Stderr, op: op, recorder: c.Recorder, began: c.Clock.Now()}
	call.Entry.Client, call.Entry.Door = c.Client.Name, c.Door
	if s != nil {
		call.recorder = s.Recorder
		call.Stdout, call.Stderr = call.filter(op.Stdout), call.filter(op.Stderr)
	}
	if call.isTool() {
		call.Entry.ID = NewID()
		c.Metrics.Running.Inc()
	}
	return call
}

// filter returns the writer that gives w the operation's form of output.
func (c *Call) filter(w io.Writer) io.Writer {
	if w == nil || c.op.Output == Exact {
		return w
	}
	masked := c.Sandbox.Masker().Writer(w)
	if c.op.Output == Masked {
		c.flushes = append(c.flushes, masked.Flush)
		return masked
	}
	// Rendering can overwrite half of a secret, or join one that colours had split, so secrets are hidden on both sides of it.
	rendered := screen.NewWriter(masked)
	first := c.Sandbox.Masker().Writer(rendered)
	c.flushes = append(c.flushes, first.Flush, rendered.Flush, masked.Flush)
	return first
}

func (c *Call) isTool() bool { return c.op.Entry.Event == audit.Call }

// Defer has release called once the call has ended and is in the record.
func (c *Call) Defer(release func()) { c.deferred = append(c.deferred, release) }

// Connect sets c.Runner, waking the sandbox if need be. The sandbox counts as in use until the call ends.
func (c *Call) Connect(ctx context.Context) (err error) {
	if c.Runner == nil {
		c.Defer(c.Sandbox.Use())
		c.Runner, err = c.Sandbox.Link.Runner(ctx)
	}
	return err
}

// Policy returns the rules in force at this moment, and the scope to ask them in.
// The scope has the sandbox's directories only after Connect.
func (c *Call) Policy() (*policy.Set, policy.Scope) {
	set, scope := c.Sandbox.Policy(c.Entry.Tool)
	return set, c.complete(scope)
}

func (c *Call) complete(scope policy.Scope) policy.Scope {
	if scope.Client = c.Client.Name; c.Runner != nil {
		info := c.Runner.Info
		scope.Workspace, scope.Home, scope.TempDir, scope.SpawnCheck = info.WorkingDir, info.Home, info.TempDir, info.SpawnCheck
	}
	return scope
}

// Decide returns the policy's decision on one act of the call. judge may be called several times.
func (c *Call) Decide(judge func(*policy.Set, policy.Scope) policy.Verdict) policy.Decision {
	return c.Sandbox.Decide(c.Entry.Tool, func(set *policy.Set, scope policy.Scope) policy.Verdict { return judge(set, c.complete(scope)) })
}

// Enforce decides on one act of the call, and returns an error if the call must not go on.
// It waits for an operator if the act needs approval. One call asks once about each rule.
func (c *Call) Enforce(ctx context.Context, act sandbox.Act) error {
	describe := act.Describe
	act.Describe = func(held []policy.Verdict) (approvals.Request, error) {
		request, err := describe(held)
		request.Client = c.Client.Name
		return request, err
	}
	v, err := c.Sandbox.Hold(ctx, act, &c.approved, &c.Entry)
	if err != nil {
		return err
	}
	return c.Sandbox.Enforce(v, &c.Entry)
}

// decide asks the policy about the tool itself if the operation brought no verdict of its own.
func (c *Call) decide(ctx context.Context) error {
	if c.op.Decide != nil {
		if err := c.op.Decide(ctx, c); err != nil {
			return err
		}
	}
	if c.isTool() && c.Entry.Verdict == "" {
		return c.Enforce(ctx, sandbox.Act{
			Decide: func() (policy.Decision, error) { return c.Decide((*policy.Set).Tool), nil },
			Describe: func([]policy.Verdict) (approvals.Request, error) {
				shown := strings.TrimSpace(c.Entry.Tool + " " + c.Entry.Job)
				return approvals.Request{Command: shown, Act: "tool " + shown}, nil
			},
		})
	}
	return nil
}

func (c *Call) recordDecision() error {
	if c.op.Record != Before && c.op.Record != BeforeIfPossible {
		return nil
	}
	decision, err := c.recorder.Record(c.Entry)
	if err == nil {
		c.decision = &decision
	} else if c.op.Record == Before {
		return err
	}
	return nil
}

// end flushes the output, writes the call's last line, and returns err with the sandbox's secrets hidden.
func (c *Call) end(err error) error {
	for _, flush := range c.flushes {
		err = cmp.Or(err, flush())
	}
	if errors.Is(err, link.ErrDetached) {
		c.Metrics.Running.Dec()
		return err // The gateway that sees the job end records its result.
	}
	e, took := c.Entry, c.Clock.Since(c.began)
	noteFailure(&e, err)
	if c.isTool() {
		if e.DurationMS = audit.Milliseconds(took); c.decision != nil {
			e.Event, e.Command, e.Code, e.Env = audit.Result, audit.Brief(c.decision.Command), "", nil
		}
		c.Metrics.Running.Dec()
		c.Metrics.CountCall(c.Sandbox.Label(), e, took)
	} else if e.Error == string(fault.Forbidden) {
		e.Verdict = audit.Deny
	} else if err == nil && e.Event == audit.Sandbox {
		e.Door = "" // Programs read these lines, which have never named a door.
	}
	if c.isTool() || err != nil || c.op.Record == After {
		c.recorder.Note(e)
	}
	if f := fault.From(err); f != nil && c.Sandbox != nil {
		if masked := c.Sandbox.Masker().Text(f.Message); masked != f.Message {
			return &fault.Error{Code: f.Code, Rule: f.Rule, Approval: f.Approval, Message: masked}
		}
	}
	return err
}

func noteFailure(e *audit.Entry, err error) {
	if err == nil {
		return
	}
	f, exitCode := fault.From(err), fault.ExitFailed
	if e.Command != "" {
		e.ExitCode = &exitCode
	}
	e.Approval = cmp.Or(f.Approval, e.Approval)
	switch {
	case f.Code == fault.Pending:
		exitCode, e.Error, e.Rule = fault.ExitDenied, string(f.Code), f.Rule
	case f.Code == fault.Denied:
		if exitCode = fault.ExitDenied; e.Verdict != audit.Deny {
			e.Verdict, e.Rule, e.Reason = audit.Deny, f.Rule, ""
		}
	case errors.Is(err, context.Canceled):
		e.Error = "canceled"
	case f.Code == fault.Unreachable || f.Code == fault.Internal || f.Code == fault.TooMany:
		e.Error, e.Reason = string(f.Code), f.Message
	default:
		e.Error = string(f.Code) // The message is left out, since it may quote a file.
	}
}
