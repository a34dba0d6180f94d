package policy

import (
	"context"
	"slices"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/git"
	"github.com/sandgate/sandgate/policy/internal/shell"
)

// lockRule is the rule that stands for the lock itself.
const lockRule = "forbid_git_push"

// A Decision is the verdict on an act, supposing that a person approves it.
type Decision struct {
	Verdict
	// Held has a denial for each rule of [Config.Ask] that must be approved before
	// the act is allowed. It is empty if the act is denied, since no approval would help.
	Held []Verdict
}

// Decide calls judge, which must give one act's verdict under any set and scope, until it
// knows which approvals the act needs. With none of the rules in [Config.Ask], that is once.
// An act that needs the lock's own rule lifted must be allowed by unlocked too.
func (s *Set) Decide(unlocked *Set, sc Scope, judge func(*Set, Scope) Verdict) Decision {
	d := s.lift(nil, sc, judge)
	if sc.Locked && slices.Contains(d.HeldRules(), lockRule) {
		sc.Locked = false
		return unlocked.lift(d.Held, sc, judge)
	}
	return d
}

func (s *Set) lift(held []Verdict, sc Scope, judge func(*Set, Scope) Verdict) Decision {
	for d := (Decision{Held: held}); ; d.Held = append(d.Held, d.Verdict) {
		lifted := d.HeldRules()
		d.Verdict = judge(s.without(lifted), sc)
		if d.Allowed {
			return d
		}
		if !slices.Contains(s.ask, d.Rule) || slices.Contains(lifted, d.Rule) {
			return Decision{Verdict: d.Verdict}
		}
	}
}

// HeldRules returns the ids of the rules in d.Held.
func (d Decision) HeldRules() (ids []string) {
	for _, v := range d.Held {
		ids = append(ids, v.Rule)
	}
	return ids
}

func (s *Set) without(ids []string) *Set {
	if len(ids) == 0 {
		return s
	}
	lifted := *s
	lifted.rules = s.rules.Without(ids)
	return &lifted
}

// A HeldProgram is a program in a script that a rule of [Config.Ask] forbids.
type HeldProgram struct {
	Rule string
	// Command is its words, joined by spaces. "…" stands for what is not known until it runs.
	Command string
}

// HeldPrograms lists the programs of a script that need approval, once for each rule and each time that they run.
func (s *Set) HeldPrograms(ctx context.Context, sc Scope, script Script) (found []HeldProgram) {
	sandbox := s.sandbox(sc)
	// The error is ignored here because Set.Script reports it.
	_, _ = shell.Read(ctx, sandbox, s.programs, script.run(sandbox), func(_ string, facts []fact.Fact) bool {
		if script.Opaque {
			markOpaque(facts)
		}
		d := s.lift(nil, sc, func(set *Set, sc Scope) Verdict { return verdict(set.rules.Decide(sc.facts(), facts...), "") })
		for _, f := range facts {
			if spawn, ok := f.(fact.Spawn); ok {
				for _, rule := range d.HeldRules() {
					found = append(found, HeldProgram{rule, spawn.Command})
				}
			}
		}
		return true
	})
	return found
}

// GitSubcommand returns p's subcommand, such as push, or "" if p is not git.
func GitSubcommand(p Process) string { return git.Subcommand(p.Argv) }
