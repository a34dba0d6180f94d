// Package lock owns a sandbox's merge lock: how it stands, its file, and the
// timer that ends an unlock.
package lock

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
	"github.com/sandgate/sandgate/internal/wire"
)

// LockState is how a sandbox's lock stands.
type LockState struct {
	// State is locked or unlocked.
	State string `json:"state"`
	// Until is when an unlocked sandbox locks itself again.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// Config says whose lock it is.
type Config struct {
	Sandbox string
	Dir     *state.Dir
	Clock   clockwork.Clock
	Log     *slog.Logger
	// Closed gets a line for the record when the lock closes by itself.
	Closed func(audit.Entry)
}

// A Lock is safe for concurrent use. Reading it never waits, and compares with
// the clock, so an unlock ends on time however late its timer is.
type Lock struct {
	config  Config
	current atomic.Pointer[state.Lock]

	// turn holds a value during a change, so that the file, the record and current
	// all see changes in one order. It guards the fields below.
	turn   chan struct{}
	target string
	expiry clockwork.Timer // nil unless an unlock is running out
	closed bool
}

// New returns a lock that is locked, and has no timer, until the first Configure.
func New(config Config) *Lock {
	l := &Lock{config: config, turn: make(chan struct{}, 1)}
	l.current.Store(&state.Lock{Locked: true})
	return l
}

// BeginChange waits for earlier changes, and keeps others waiting until end is called.
func (l *Lock) BeginChange() (end func()) {
	l.turn <- struct{}{}
	return func() { <-l.turn }
}

// Configure gives the lock what the configuration says: whether it is unlocked
// until an operator changes it, and which container, host or directory it guards.
//
// The first call loads the saved lock, but ignores an unlock that was given for
// another target. A later call can close the lock, and never opens it.
func (l *Lock) Configure(unlocked bool, target string) {
	defer l.BeginChange()()
	c, previous, now := l.config, l.target, *l.current.Load()
	l.target = target
	switch byOperator := !now.Since.IsZero(); {
	case previous == "":
		saved, found, err := c.Dir.LoadLock(c.Sandbox)
		if err != nil {
			c.Log.Warn("the saved lock cannot be read, so the sandbox is locked", "error", err)
		} else if !found || !saved.Locked && saved.Target != "" && saved.Target != target {
			saved = state.Lock{Locked: !unlocked}
		}
		l.apply(saved)
	case !byOperator && !now.Locked && !unlocked:
		l.apply(state.Lock{Locked: true})
		l.announce(audit.Entry{Op: "lock", Reason: "the configuration was reloaded"})
	case byOperator && !now.Locked && previous != target:
		now.Target = target
		_ = c.Dir.SaveLock(c.Sandbox, now) // If this fails, the unlock ends at the next restart.
	}
}

// Set saves and applies an operator's change, between BeginChange and its end.
// It locks even if that cannot be saved, and unlocks only if it can.
func (l *Lock) Set(next state.Lock) error {
	c := l.config
	if l.closed { // The file may be another sandbox's by now.
		return fault.New(fault.NotFound, "the lock is unchanged, since sandbox %s is gone", c.Sandbox)
	}
	next.Target = l.target
	err := c.Dir.SaveLock(c.Sandbox, next)
	if err != nil && !next.Locked {
		return fault.New(fault.Internal, "the lock is unchanged, since the change could not be saved: %v", err)
	}
	l.apply(next)
	c.Log.Info("lock changed", "locked", next.Locked, "by", next.By, "reason", next.Reason)
	if err != nil {
		return fault.New(fault.Internal, "the sandbox is locked, but may not be after a restart, since that could not be saved: %v", err)
	}
	return nil
}

func (l *Lock) apply(next state.Lock) {
	l.stopTimer()
	l.current.Store(&next)
	if left := l.config.Clock.Until(next.Until); !next.Locked && left > 0 {
		l.expiry = l.config.Clock.AfterFunc(left, func() {
			l.announce(audit.Entry{Op: "expire", Until: next.Until.UTC(), Reason: "the time ran out"})
		})
	}
}

func (l *Lock) announce(e audit.Entry) {
	e.Event = audit.Lock
	l.config.Log.Info("lock changed", "locked", true, "reason", e.Reason)
	l.config.Closed(e)
}

func (l *Lock) stopTimer() {
	if l.expiry != nil {
		l.expiry.Stop()
	}
}

// State returns how the lock stands at this moment.
func (l *Lock) State() LockState {
	switch now := l.current.Load(); {
	case now.Locked:
		return LockState{State: config.Locked, Reason: now.Reason}
	case now.Until.IsZero() || l.config.Clock.Now().Before(now.Until):
		return LockState{State: config.Unlocked, Until: now.Until, Reason: now.Reason}
	}
	return LockState{State: config.Locked}
}

// ForRunner gives the time that is left of an unlock, so that a runner needs
// neither a right clock nor the gateway to end it.
func (l *Lock) ForRunner() wire.Lock {
	now := l.State()
	if now.Until.IsZero() {
		return wire.Lock{Open: now.State == config.Unlocked}
	}
	left := l.config.Clock.Until(now.Until)
	return wire.Lock{Open: left > 0, For: left}
}

// Close stops the timer, and refuses any later change.
func (l *Lock) Close() {
	defer l.BeginChange()()
	l.closed = true
	l.stopTimer()
}
