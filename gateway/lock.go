package gateway

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// LockState is how a sandbox's lock stands.
type LockState struct {
	// State is locked or unlocked.
	State string `json:"state"`
	// Until is when an unlocked sandbox locks itself again.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// A LockChange is an operator's request.
type LockChange struct {
	State string `json:"state"`
	// For is a duration such as 30m, after which an unlocked sandbox locks again.
	For    string `json:"for,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// SetLock changes the lock, if the caller is an operator. It returns once the
// change is on disk and the sandbox's runner has it.
func (a *Access) SetLock(_ context.Context, change LockChange) (LockState, error) {
	e := audit.Entry{Event: audit.Lock, Client: a.caller.Name(), Door: string(a.caller.door), Op: "unlock", Reason: change.Reason}
	if change.State == config.Locked {
		e.Op = "lock"
	}
	if !a.caller.client.Operator {
		e.Verdict, e.Error = audit.Deny, string(fault.Forbidden)
		_ = a.sandbox.note(e)
		return LockState{}, fault.New(fault.Forbidden, "only an operator can change a lock, and client %s is not one", a.caller.Name())
	}
	next, err := change.parse()
	if err != nil {
		return LockState{}, err
	}
	next.By = a.caller.Name()
	e.Until = next.Until.UTC()
	err = a.sandbox.lock.set(next, e)
	// A lock that could not be saved is closed all the same.
	a.caller.gateway.current(a.sandbox).link.Update()
	if err != nil {
		return LockState{}, err
	}
	return a.sandbox.lock.current(), nil
}

func (c LockChange) parse() (state.Lock, error) {
	// Wall time goes on while the machine sleeps, and monotonic time may not.
	next := state.Lock{Locked: c.State == config.Locked, Reason: c.Reason, Since: time.Now().Round(0)}
	if !next.Locked && c.State != config.Unlocked {
		return next, fault.New(fault.BadInput, `state must be "locked" or "unlocked", not %.40q`, c.State)
	}
	if c.For == "" {
		return next, nil
	}
	if next.Locked {
		return next, fault.New(fault.BadInput, "for goes only with unlocked: a lock never opens by itself")
	}
	span, err := time.ParseDuration(c.For)
	if err != nil || span <= 0 {
		return next, fault.New(fault.BadInput, "for must be a duration above 0, such as 30m, not %.40q", c.For)
	}
	next.Until = next.Since.Add(span)
	return next, nil
}

// A lock is one sandbox's. Whether it has run out is read from the clock, so
// that holds however late its timer is.
type lock struct {
	sandbox string
	dir     *state.Dir
	log     *slog.Logger
	record  func(audit.Entry) error

	mu     sync.RWMutex
	saved  state.Lock  // guarded by mu
	expiry *time.Timer // guarded by mu; nil if the lock does not run out
	closed bool        // guarded by mu
}

func loadLock(dir *state.Dir, settings config.Sandbox, log *slog.Logger, record func(audit.Entry) error) *lock {
	saved, found, err := dir.LoadLock(settings.Name)
	if err != nil {
		log.Warn("the saved lock cannot be read, so the sandbox is locked", "error", err)
	} else if !found {
		saved.Locked = settings.Lock != config.Unlocked
	}
	l := &lock{sandbox: settings.Name, dir: dir, log: log, record: record}
	l.apply(saved)
	return l
}

func (l *lock) current() LockState {
	l.mu.RLock()
	saved := l.saved
	l.mu.RUnlock()
	switch {
	case saved.Locked:
		return LockState{State: config.Locked, Reason: saved.Reason}
	case saved.Until.IsZero():
		return LockState{State: config.Unlocked, Reason: saved.Reason}
	case time.Now().Before(saved.Until):
		return LockState{State: config.Unlocked, Until: saved.Until, Reason: saved.Reason}
	default:
		return LockState{State: config.Locked}
	}
}

func (l *lock) locked() bool { return l.current().State == config.Locked }

// set closes the lock even if that cannot be saved or recorded as e, and opens it only if both can.
func (l *lock) set(next state.Lock, e audit.Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed { // The file may be another sandbox's by now.
		return fault.New(fault.NotFound, "the lock is unchanged, since sandbox %s is gone", l.sandbox)
	}
	if !next.Locked {
		if err := l.record(e); err != nil {
			return fault.New(fault.Internal, "the lock is unchanged: %v", err)
		}
	}
	err := l.dir.SaveLock(l.sandbox, next)
	if err != nil && !next.Locked {
		e.Error, e.Reason = string(fault.Internal), "the change could not be saved, so it was not made"
		_ = l.record(e)
		return fault.New(fault.Internal, "the lock is unchanged, since the change could not be saved: %v", err)
	}
	l.apply(next)
	if next.Locked {
		_ = l.record(e) // The record counts the line as lost, and the log has it.
	}
	l.log.Info("lock changed", "locked", next.Locked, "by", next.By, "reason", next.Reason)
	if err != nil {
		return fault.New(fault.Internal, "the sandbox is locked, but may not be after a restart, since that could not be saved: %v", err)
	}
	return nil
}

// closeIfUntouched closes a lock that is open only because the configuration said so.
func (l *lock) closeIfUntouched() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.saved.Locked && l.saved.Since.IsZero() {
		l.apply(state.Lock{Locked: true})
		l.log.Info("lock changed", "locked", true, "reason", "the configuration was reloaded")
		_ = l.record(audit.Entry{Op: "lock", Reason: "the configuration was reloaded"})
	}
}

func (l *lock) apply(next state.Lock) {
	if l.expiry != nil {
		l.expiry.Stop()
	}
	l.saved, l.expiry = next, nil
	if left := time.Until(next.Until); !next.Locked && left > 0 {
		l.expiry = time.AfterFunc(left, func() {
			l.log.Info("lock changed", "locked", true, "reason", "the time ran out")
			_ = l.record(audit.Entry{Op: "expire", Until: next.Until.UTC(), Reason: "the time ran out"})
		})
	}
}

func (l *lock) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.expiry != nil {
		l.expiry.Stop()
	}
}
