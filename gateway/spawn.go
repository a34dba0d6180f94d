package gateway

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// forRunner returns what the runner is to judge by, or nil.
func (r rules) forRunner(spawnCheck string) *wire.SpawnCheck {
	if spawnCheck == config.SpawnCheckOff {
		return nil
	}
	return &wire.SpawnCheck{
		Locked: withoutPaths(r.lockedConfig), Unlocked: withoutPaths(r.unlockedConfig),
		LogOnly: r.logOnly, Required: spawnCheck == config.SpawnCheckRequire,
	}
}

// withoutPaths keeps the layout of the gateway's machine from a sandbox.
func withoutPaths(c policy.Config) policy.Config {
	c.Sources = slices.Clone(c.Sources)
	for i, source := range c.Sources {
		if filepath.IsAbs(source.Name) {
			c.Sources[i].Name = filepath.Base(source.Name)
		}
	}
	return c
}

// forRunner gives what is left of an unlock, so that the runner needs neither a
// right clock nor the gateway to end it.
func (l *lock) forRunner() wire.Lock {
	now := l.current()
	if now.Until.IsZero() {
		return wire.Lock{Open: now.State == config.Unlocked}
	}
	left := time.Until(now.Until)
	return wire.Lock{Open: left > 0, For: left}
}

// spawnDenied is where every denial by the spawn check ends up. All of d is the runner's word.
func (s *sandbox) spawnDenied(d wire.Denial) {
	if d.Missed > 0 {
		s.log.Warn("some denied programs came too fast to be reported", "count", d.Missed)
		s.skip(audit.Spawn, min(d.Missed, math.MaxInt32))
	}
	verdict := s.verdictOf(false)
	s.gateway.metrics.spawns.WithLabelValues(s.label(), verdict).Inc()
	if within, _ := s.noteRationed(audit.Spawn, audit.Entry{
		Event: audit.Spawn, Client: d.Caller.Client, Tool: d.Caller.Tool, Command: d.Command, Cwd: d.Cwd, Parents: d.Parents,
		Verdict: verdict, Rule: d.Rule, Reason: d.Reason,
	}); !within {
		return
	}
	// Arguments may hold secrets, which do not belong in the log.
	parents := make([]string, len(d.Parents))
	for i, line := range d.Parents {
		parents[i] = programOf(line)
	}
	log := s.log.With("client", d.Caller.Client, "tool", d.Caller.Tool, "rule", d.Rule, "program", programOf(d.Command), "parents", parents)
	if s.rules().logOnly {
		log.Warn("a program started only because the policy's mode is log_only")
	} else {
		log.Info("denied a program as it started")
	}
}

func programOf(commandLine string) string {
	program, _, _ := strings.Cut(commandLine, " ")
	return program
}
