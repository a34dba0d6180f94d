package gateway

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/doctor"
	"github.com/sandgate/sandgate/gateway/internal/lock"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// This file has the operations that manage sandboxes, rather than work inside them.

func (a *Access) do(ctx context.Context, op call.Op) error {
	return a.caller.caller().Do(ctx, a.sandbox, op)
}

// Create makes a sandbox from a template, and returns once it is ready. One that
// fails leaves nothing behind. progress hears of a pull, on the calling goroutine.
func (c *Caller) Create(ctx context.Context, name, template string, progress func(message string)) (Status, error) {
	return c.CreateWith(ctx, Creation{Name: name, Template: template}, progress)
}

// A Creation asks for a sandbox from a template.
type Creation struct {
	Name     string `json:"name"`
	Template string `json:"template"`
	// Env is for every command. It cannot name what the template sets, or what a protection relies on.
	Env map[string]string `json:"env,omitempty"`
	// From names a checkpoint, as SANDBOX@ID, whose files the workspace starts with. Template then defaults to that sandbox's.
	From string `json:"from,omitempty"`
}

// CreateWith is Create with all that a caller may choose.
func (c *Caller) CreateWith(ctx context.Context, want Creation, progress func(message string)) (Status, error) {
	entry := audit.Entry{Sandbox: want.Name, Template: want.Template, From: want.From, Env: slices.Sorted(maps.Keys(want.Env))}
	return c.add(ctx, call.Anyone, entry, func(ctx context.Context) (*sandbox.Sandbox, error) {
		if want.From != "" {
			return c.createFrom(ctx, want, progress)
		}
		return c.create(ctx, want, progress)
	})
}

func (c *Caller) create(ctx context.Context, want Creation, progress func(string)) (*sandbox.Sandbox, error) {
	t, err := c.gateway.sandboxes.Template(c.client, want.Template)
	if err != nil {
		return nil, err
	}
	return c.gateway.sandboxes.Create(ctx, c.client, want.Name, t, want.Env, progress)
}

// Register adds an existing container, Pod or SSH host, if the caller is an operator.
// entry is the JSON of an item of the configuration's sandboxes, which may also
// have "clients", the names of those that reach it. One that is down is no error.
func (c *Caller) Register(entry json.RawMessage) (Status, error) {
	return c.RegisterContext(context.Background(), entry)
}

// RegisterContext is Register for a call that [Caller.Admit] may have admitted.
func (c *Caller) RegisterContext(ctx context.Context, entry json.RawMessage) (Status, error) {
	return c.add(ctx, call.Operator("register a sandbox"), audit.Entry{}, func(context.Context) (*sandbox.Sandbox, error) {
		return c.gateway.sandboxes.Register(c.client, entry)
	})
}

func (c *Caller) add(ctx context.Context, who call.Role, e audit.Entry, add func(context.Context) (*sandbox.Sandbox, error)) (status Status, err error) {
	e.Event, e.Op = audit.Sandbox, "add"
	err = c.caller().Do(ctx, nil, call.Op{Entry: e, Who: who, Record: call.After, Run: func(ctx context.Context, c *call.Call) error {
		s, err := add(ctx)
		if err == nil {
			s.Log.Info("sandbox added", "client", c.Client.Name, "template", s.Origin.Template)
			c.Entry.Sandbox, c.Entry.Template, status = s.Name, s.Origin.Template, s.Status()
		}
		return err
	}})
	return status, err
}

// Start returns once the sandbox is ready, and counts as a use.
func (a *Access) Start(ctx context.Context) error {
	return a.do(ctx, call.Op{
		Entry: audit.Entry{Event: audit.Sandbox, Op: "start"}, Who: call.Anyone, Record: call.OnlyFailure,
		Run: func(ctx context.Context, c *call.Call) error {
			defer c.Sandbox.TakeWoken() // Whoever starts a sandbox knows that it was stopped.
			return c.Connect(ctx)
		},
	})
}

// Stop ends all that runs in a sandbox from a template, until its next call.
func (a *Access) Stop(ctx context.Context) error {
	return a.asOwner(ctx, "stop", "sandbox stopped", func(ctx context.Context, s *sandbox.Sandbox) error {
		if s.Spec().Provisioner == nil {
			return fault.New(fault.Forbidden, "sandbox %s was registered, so the gateway does not stop it", s.Name)
		}
		return s.Stop(ctx)
	})
}

// Remove deletes a sandbox from a template, with its workspace. Of a registered
// one it ends the commands, and leaves the container or host as it is.
func (a *Access) Remove(ctx context.Context) error {
	return a.asOwner(ctx, "remove", "sandbox removed", a.caller.gateway.sandboxes.Remove)
}

func (a *Access) asOwner(ctx context.Context, verb, logMessage string, change func(context.Context, *sandbox.Sandbox) error) error {
	return a.do(ctx, call.Op{
		Entry: audit.Entry{Event: audit.Sandbox, Op: verb, Template: a.sandbox.Origin.Template}, Who: call.Owner(verb), Record: call.After,
		Run: func(ctx context.Context, c *call.Call) error {
			err := change(ctx, c.Sandbox)
			if err == nil {
				c.Sandbox.Log.Info(logMessage, "client", c.Client.Name)
			}
			return err
		},
	})
}

// SetLock changes the lock, if the caller is an operator. It returns once the
// change is on disk and the sandbox's runner has it.
func (a *Access) SetLock(ctx context.Context, change LockChange) (LockState, error) {
	s, op := a.sandbox, call.Op{Entry: audit.Entry{Event: audit.Lock, Op: "unlock", Reason: change.Reason}, Who: call.Operator("change a lock"), Urgent: true}
	if change.State == config.Locked {
		op.Entry.Op, op.Record = "lock", call.BeforeIfPossible
	}
	var next state.Lock
	op.Decide = func(_ context.Context, c *call.Call) (err error) {
		c.Defer(s.Lock.BeginChange())
		next, err = lock.Parse(change, c.Client.Name, c.Clock.Now())
		c.Entry.Until = next.Until.UTC()
		return err
	}
	ran := false
	op.Run = func(_ context.Context, c *call.Call) error {
		// An unlock takes effect only once its line is on the disk.
		if err := a.caller.gateway.record.Sync(); err != nil && !next.Locked {
			return err
		}
		ran = true
		c.Metrics.Locks.WithLabelValues(s.Label(), c.Entry.Op).Inc()
		return s.Lock.Set(next)
	}
	err := a.do(ctx, op)
	if ran {
		s.Link.Update() // Also after an error, since a lock that could not be saved is closed all the same.
	} else if fault.From(err).Code == fault.Internal {
		err = fault.New(fault.Internal, "the lock is unchanged: %v", err)
	}
	if err != nil {
		return LockState{}, err
	}
	return s.Lock.State(), nil
}

// Doctor checks the sandboxes with these names, or all, if the caller is an
// operator. It wakes none, and keeps none from being idle.
func (c *Caller) Doctor(ctx context.Context, names []string) (d Diagnosis, err error) {
	err = c.caller().Do(ctx, nil, call.Op{
		Entry: audit.Entry{Event: audit.Gateway, Op: "doctor"}, Who: call.Operator("check sandboxes"), Record: call.OnlyFailure,
		Run: func(ctx context.Context, _ *call.Call) error {
			sandboxes, err := c.gateway.sandboxes.FindAll(c.client, names)
			if err == nil {
				d, err = doctor.Examine(ctx, sandboxes)
			}
			return err
		},
	})
	return d, err
}

// Metrics returns the gateway's metrics, if the caller is an operator.
func (c *Caller) Metrics() (gatherer prometheus.Gatherer, err error) {
	err = c.caller().Do(context.Background(), nil, call.Op{
		Entry: audit.Entry{Event: audit.Gateway, Op: "metrics"}, Who: call.Operator("read the metrics, since they name every sandbox"), Record: call.OnlyFailure, Urgent: true,
		Run: func(_ context.Context, c *call.Call) error {
			gatherer = c.Metrics.Registry
			return nil
		},
	})
	return gatherer, err
}
