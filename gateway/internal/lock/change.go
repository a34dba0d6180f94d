package lock

import (
	"time"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// A LockChange is an operator's request.
type LockChange struct {
	State string `json:"state"`
	// For is a duration such as 30m, after which an unlocked sandbox locks again.
	For    string `json:"for,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Parse returns the state that c asks for at the time now.
func Parse(c LockChange, operator string, now time.Time) (state.Lock, error) {
	// Round drops the monotonic reading, which may stand still while the machine sleeps.
	next := state.Lock{Locked: c.State == config.Locked, Reason: c.Reason, By: operator, Since: now.Round(0)}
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
