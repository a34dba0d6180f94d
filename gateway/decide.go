package gateway

import (
	"context"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// rules are a sandbox's policies, one for each state of its lock.
type rules struct {
	locked, unlocked *policy.Set
	// lockedConfig and unlockedConfig are what those were compiled from.
	lockedConfig, unlockedConfig policy.Config
	logOnly                      bool
}

func compileRules(p config.Policy) (r rules, err error) {
	compile := func(locked bool) (set *policy.Set, sources policy.Config, err error) {
		if sources, err = p.Rules(locked); err == nil {
			set, err = policy.Compile(sources)
		}
		return set, sources, err
	}
	r.logOnly = p.Mode == config.ModeLogOnly
	if r.locked, r.lockedConfig, err = compile(true); err == nil {
		r.unlocked, r.unlockedConfig, err = compile(false)
	}
	return r, err
}

func (r rules) when(locked bool) *policy.Set {
	if locked {
		return r.locked
	}
	return r.unlocked
}

// A call is one request on its way through the pipeline.
type call struct {
	*Access
	tool   string
	runner *link.Runner
	trail  *trail
}

// begin reaches the sandbox first, since the policy needs to know its shell and its directories.
func (a *Access) begin(ctx context.Context, t *trail) (*call, error) {
	runner, err := a.sandbox.link.Runner(ctx)
	if err != nil {
		return nil, err
	}
	return &call{Access: a, tool: t.entry.Tool, runner: runner, trail: t}, nil
}

// policy returns the rules in force at this moment, and the scope to ask them in.
func (c *call) policy() (*policy.Set, policy.Scope) {
	info, locked := c.runner.Info, c.sandbox.lock.locked()
	return c.sandbox.rules().when(locked), policy.Scope{
		Client: c.caller.Name(), Sandbox: c.sandbox.settings.Name, Tool: c.tool, Locked: locked,
		Workspace: info.WorkingDir, Home: info.Home, TempDir: info.TempDir, SpawnCheck: info.SpawnCheck,
	}
}

func (c *call) decideFile(op policy.FileOp, path string) error {
	if e := &c.trail.entry; path != e.Path {
		e.Resolved = path
	}
	set, scope := c.policy()
	return c.enforce(set.File(scope, op, path))
}

func (c *call) enforce(v policy.Verdict) error {
	c.trail.judged(v)
	return c.sandbox.enforce(v, "client", c.caller.Name(), "door", c.caller.door, "tool", c.tool)
}

// enforce turns a denial into its error. who is logged with it.
func (s *sandbox) enforce(v policy.Verdict, who ...any) error {
	if v.Allowed {
		return nil
	}
	log := s.log.With(who...).With("rule", v.Rule)
	if s.rules().logOnly {
		log.Warn("allowed only because the policy's mode is log_only")
		return nil
	}
	log.Info("denied")
	return denial(v.Rule, v.Reason, v.Command)
}

func denial(rule, reason, command string) error {
	return &fault.Error{Code: fault.Denied, Rule: rule, Message: wire.DenialText(rule, reason, command)}
}
