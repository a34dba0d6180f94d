package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/strands"
	"github.com/sandgate/sandgate/policy"
)

func rotation(cfg *config.Config) audit.Rotation { return audit.Rotation(cfg.Audit) }

// write adds a line that holds no secret. Its error is one that a caller may read.
func (g *Gateway) write(e audit.Entry) error {
	err := g.record.Write(e)
	if err == nil {
		return nil
	}
	g.metrics.unwritten.Inc()
	if onFile, ok := errors.AsType[*fs.PathError](err); ok {
		err = onFile.Err // The gateway's paths are not a caller's to know.
	}
	return fault.New(fault.Internal, "refused, and nothing was done, since the gateway cannot write its record (%v): the operator should check the state directory", err)
}

// recordReload notes a reload, which failed unless err is nil. It comes after the new roster is in place.
func (g *Gateway) recordReload(err error) {
	e := audit.Entry{Event: audit.Gateway, Op: "reload"}
	if err != nil {
		e.Error, e.Reason = string(fault.BadInput), err.Error()
	}
	g.record.SetRotation(rotation(g.roster.Load().Config))
	g.metrics.reloads.WithLabelValues(cmp.Or(e.Error, outcomeOK)).Inc()
	_ = g.write(e.Redacted(g.tokens.Text))
}

// redact hides the gateway's tokens too, since no sandbox reads the record.
func (s *sandbox) redact(e audit.Entry) audit.Entry {
	g := s.gateway
	if r := g.roster.Load(); r != nil {
		for _, forge := range r.Forges {
			if forge.TokenFile != "" {
				token, _ := forge.Token() // It may have been replaced since it was last used.
				g.tokens.Add(token)
			}
		}
	}
	e.Sandbox = s.settings.Name
	return e.Redacted(func(text string) string { return s.secrets.Text(g.tokens.Text(text)) }, s.settings.SecretEnv...)
}

// note records something that no call's trail covers.
func (s *sandbox) note(e audit.Entry) error { return s.gateway.write(s.redact(e)) }

// noteChange records what became of the sandbox. why is a key and a value: the client, the cause, or how long it was idle.
func (s *sandbox) noteChange(op string, why ...any) {
	e := audit.Entry{Event: audit.Sandbox, Op: op, Template: s.origin.saved.Template}
	switch value := fmt.Sprint(why[1]); why[0] {
	case "client":
		e.Client = value
	case "idle":
		e.Reason = "it was idle for " + value
	default:
		e.Reason = value
	}
	_ = s.note(e) // The change has been made, and the record counts the line as lost.
}

// noteLock records a change of the lock, and has it on the disk before it returns.
func (s *sandbox) noteLock(e audit.Entry) error {
	e.Event = audit.Lock
	if err := s.note(e); err != nil {
		return err
	}
	s.gateway.metrics.lockChanged(s, e)
	return s.gateway.record.Sync()
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// verdictOf is the record's word for a decision under the sandbox's mode.
func (s *sandbox) verdictOf(allowed bool) string {
	switch {
	case allowed:
		return audit.Allow
	case s.rules().logOnly:
		return audit.LogOnly
	}
	return audit.Deny
}

// A trail is what the record says of one call: a line for the decision and, if
// the call goes ahead, one for the result. One goroutine uses it at a time.
type trail struct {
	sandbox *sandbox
	entry   audit.Entry
	began   time.Time
	// started is the decision as it was written, or nil.
	started *audit.Entry
}

// trailedKey finds in a context the flag that says that its call has a trail.
type trailedKey struct{}

// track begins a trail, which the caller must end. what says what is asked.
func (a *Access) track(ctx context.Context, tool string, what audit.Entry) *trail {
	if trailed, ok := ctx.Value(trailedKey{}).(*atomic.Bool); ok {
		trailed.Store(true)
	}
	what.Event, what.ID, what.Client, what.Door, what.Tool = audit.Call, newID(), a.caller.Name(), string(a.caller.door), tool
	a.sandbox.gateway.metrics.running.Inc()
	return &trail{sandbox: a.sandbox, entry: what, began: time.Now()}
}

// trackRefusal returns a function that records a call of tool that failed before it had a trail.
func (a *Access) trackRefusal(ctx context.Context, tool string) (context.Context, func(error)) {
	trailed := new(atomic.Bool)
	return context.WithValue(ctx, trailedKey{}, trailed), func(err error) {
		if err != nil && !trailed.Load() {
			a.track(ctx, tool, audit.Entry{}).end(err)
		}
	}
}

// asked describes a command, without the data that it is given.
func (c *command) asked() audit.Entry {
	e := audit.Entry{Command: c.text(), Cwd: c.cwd, Env: slices.Sorted(maps.Keys(c.env)), Job: c.job, StdinBytes: len(c.stdin)}
	if op, isFile := c.fileOp(); isFile {
		e.Op, e.Path = string(op), c.meaning.Path
	} else if c.opaque {
		e.Code, e.StdinBytes = string(c.stdin), 0
	} else if c.meaning.Kind == strands.Code {
		script := c.script
		if len(c.argv) > 0 {
			script = c.argv[len(c.argv)-1]
		}
		e.Code = strands.Source(script)
	}
	return e
}

// judged keeps a denial that log_only let through, whatever is allowed after it.
func (t *trail) judged(v policy.Verdict) {
	if e := &t.entry; !v.Allowed {
		e.Verdict, e.Rule, e.Reason = t.sandbox.verdictOf(false), v.Rule, v.Reason
	} else if e.Verdict != audit.LogOnly {
		e.Verdict, e.Rule = audit.Allow, v.Rule
	}
}

// start writes the decision. If it fails, the call must not go ahead.
func (t *trail) start() error {
	e := t.sandbox.redact(t.entry)
	if err := t.sandbox.gateway.write(e); err != nil {
		return err
	}
	t.started = &e
	return nil
}

// exited ends the trail of a command.
func (t *trail) exited(exit Exit, err error) {
	switch {
	case err == nil:
		t.entry.TimedOut = exit.TimedOut
	case fault.From(err).Code == fault.Denied:
		exit.Code = fault.ExitDenied
	default:
		exit.Code = fault.ExitFailed
	}
	t.entry.ExitCode = &exit.Code
	t.end(err)
}

// end writes the result or, for a call that never went ahead, its only line.
func (t *trail) end(err error) {
	e, g := t.entry, t.sandbox.gateway
	switch f := fault.From(err); {
	case err == nil:
	case f.Code == fault.Denied:
		if e.Verdict != audit.Deny {
			e.Verdict, e.Rule, e.Reason = audit.Deny, f.Rule, ""
		}
	case errors.Is(err, context.Canceled):
		e.Error = "canceled"
	case f.Code == fault.Unreachable || f.Code == fault.Internal || f.Code == fault.TooMany:
		e.Error, e.Reason = string(f.Code), f.Message
	default:
		e.Error = string(f.Code) // The message may quote a file.
	}
	took := time.Since(t.began)
	e.DurationMS = milliseconds(took)
	if t.started != nil {
		e.Event, e.Command, e.Code, e.Env = audit.Result, "", "", nil
	}
	if e = t.sandbox.redact(e); t.started != nil {
		e.Command = audit.Brief(t.started.Command)
	}
	_ = g.write(e) // The caller is owed its result, and the record counts the line as lost.
	g.metrics.running.Dec()
	g.metrics.called(t.sandbox, e, took)
}
