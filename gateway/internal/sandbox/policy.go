package sandbox

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// policies are a sandbox's compiled rules, for each state of its lock.
type policies struct {
	locked, unlocked               *policy.Set
	lockedSources, unlockedSources policy.Config
	logOnly                        bool
}

// CheckPolicy returns why p cannot be compiled, or nil.
func CheckPolicy(p config.Policy) error {
	_, err := compile(p)
	return err
}

func compile(p config.Policy) (compiled policies, err error) {
	compileFor := func(locked bool) (set *policy.Set, sources policy.Config, err error) {
		if sources, err = p.Rules(locked); err == nil {
			if p.Mode != config.ModeLogOnly {
				sources.Ask = p.Ask
			}
			set, err = policy.Compile(sources)
		}
		return set, sources, err
	}
	compiled.logOnly = p.Mode == config.ModeLogOnly
	if compiled.locked, compiled.lockedSources, err = compileFor(true); err == nil {
		compiled.unlocked, compiled.unlockedSources, err = compileFor(false)
	}
	return compiled, err
}

// forRunner returns what the runner's spawn check is to judge by, or nil if that is off.
func (p policies) forRunner(spawnCheck string) *wire.SpawnCheck {
	if spawnCheck == config.SpawnCheckOff {
		return nil
	}
	return &wire.SpawnCheck{
		Locked: withoutPaths(p.lockedSources), Unlocked: withoutPaths(p.unlockedSources),
		LogOnly: p.logOnly, Required: spawnCheck == config.SpawnCheckRequire,
	}
}

// withoutPaths drops the directories from the names of policy files, so that a
// sandbox does not learn the layout of the gateway's machine.
func withoutPaths(c policy.Config) policy.Config {
	c.Sources = slices.Clone(c.Sources)
	for i, source := range c.Sources {
		if filepath.IsAbs(source.Name) {
			c.Sources[i].Name = filepath.Base(source.Name)
		}
	}
	return c
}

// LogOnly reports whether denials are only recorded, and not enforced.
func (spec *Spec) LogOnly() bool { return spec.policies.logOnly }

// Policy returns the rules in force at this moment, and the scope in which to ask them about a tool.
func (s *Sandbox) Policy(tool string) (*policy.Set, policy.Scope) {
	p, scope := s.Spec().policies, policy.Scope{Sandbox: s.Name, Tool: tool, Locked: s.Lock.State().State == config.Locked}
	if scope.Locked {
		return p.locked, scope
	}
	return p.unlocked, scope
}

// Enforce notes a verdict in e, and returns the error for a denial unless the
// mode is log_only. A denial that was let through stays in e, whatever is allowed after it.
func (s *Sandbox) Enforce(v policy.Verdict, e *audit.Entry) error {
	if v.Allowed {
		if e.Verdict != audit.LogOnly {
			e.Verdict, e.Rule = audit.Allow, v.Rule
		}
		return nil
	}
	e.Verdict, e.Rule, e.Reason = s.denialVerdict(), v.Rule, v.Reason
	log := s.Log.With("client", e.Client, "door", e.Door, "tool", e.Tool, "rule", v.Rule)
	if e.Target != "" {
		log = s.Log.With("tool", e.Tool, "target", e.Target, "rule", v.Rule)
	}
	if e.Verdict == audit.LogOnly {
		log.Warn("allowed only because the policy's mode is log_only")
		return nil
	}
	log.Info("denied")
	return Denial(v.Rule, v.Reason, v.Command)
}

// Denial is the error that tells a caller which rule denied a command, and why.
func Denial(rule, reason, command string) error {
	return &fault.Error{Code: fault.Denied, Rule: rule, Message: wire.DenialText(rule, reason, command)}
}

func (s *Sandbox) denialVerdict() string {
	if s.Spec().LogOnly() {
		return audit.LogOnly
	}
	return audit.Deny
}

// recordSpawnDenial gets each program that the spawn check denied. All of d comes from the untrusted runner.
func (s *Sandbox) recordSpawnDenial(d wire.Denial) {
	quota, verdict := events.Quota{Kind: audit.Spawn}, s.denialVerdict()
	if d.Missed > 0 {
		s.Log.Warn("some denied programs came too fast to be reported", "count", d.Missed)
		s.Recorder.Skip(quota, min(d.Missed, math.MaxInt32))
	}
	s.services.Metrics.Spawns.WithLabelValues(s.Label(), verdict).Inc()
	if hadRoom, _ := s.Recorder.RecordWithin(quota, audit.Entry{
		Event: audit.Spawn, Client: d.Caller.Client, Tool: d.Caller.Tool, Command: d.Command, Cwd: d.Cwd, Parents: d.Parents,
		Verdict: verdict, Rule: d.Rule, Reason: d.Reason,
	}); !hadRoom {
		return
	}
	// Arguments may hold secrets, so the log gets only the programs' names.
	var programs []string
	for _, line := range append([]string{d.Command}, d.Parents...) {
		program, _, _ := strings.Cut(line, " ")
		programs = append(programs, program)
	}
	log := s.Log.With("client", d.Caller.Client, "tool", d.Caller.Tool, "rule", d.Rule, "program", programs[0], "parents", programs[1:])
	if verdict == audit.LogOnly {
		log.Warn("a program started only because the policy's mode is log_only")
	} else {
		log.Info("denied a program as it started")
	}
}
