package policy

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/rules"
	"github.com/sandgate/sandgate/policy/internal/shell"
)

// A Script is shell code together with its directory, environment and input.
type Script struct {
	Text string
	// Shell is "bash" or "sh". Anything else is read as sh, which may be bash or dash.
	Shell string
	// Cwd defaults to the workspace.
	Cwd   string
	Env   map[string]string
	Stdin string
	// StdinPending is set when stdin is a stream that has not been read.
	StdinPending bool
	// Interactive is set when stdin is a terminal, whose input can never be read first. It overrides StdinPending.
	Interactive bool
	// Opaque is set when Text names an interpreter, and Stdin is its code.
	Opaque bool
}

// IsShell reports whether name is a shell, whose scripts the policy parses.
func IsShell(name string) bool { return program.InList(program.Shells, name) }

// Script judges every command in a script, and denies all of it if one is
// denied. It reports the first command that a rule forbids or, failing that,
// the first that no rule permits.
func (s *Set) Script(sc Scope, script Script) Verdict {
	return s.ScriptContext(context.Background(), sc, script)
}

// ScriptContext is like [Set.Script], but stops when ctx ends. It then denies the script with the rule "canceled".
func (s *Set) ScriptContext(ctx context.Context, sc Scope, script Script) Verdict {
	scope, sandbox := sc.facts(), s.sandbox(sc)
	if d := s.rules.Decide(scope, fact.ToolCall{}); !d.Allowed {
		return verdict(d, script.Text)
	}
	result := Verdict{Allowed: true}
	forbidden, discards := false, ""
	needsStdin, err := shell.Read(ctx, sandbox, s.programs, script.run(sandbox), func(command string, facts []fact.Fact) bool {
		if script.Opaque {
			markOpaque(facts)
		}
		if sc.Checkpoints && discards == "" && slices.ContainsFunc(facts, isDiscard) {
			discards = shorten(command)
		}
		d := s.rules.Decide(scope, facts...)
		forbidden = !d.Allowed && d.Rule != rules.DefaultDeny
		if forbidden || result.Allowed && (!d.Allowed || result.Rule == "") {
			result = verdict(d, command)
		}
		return !forbidden
	})
	switch {
	case forbidden:
	case err != nil && ctx.Err() != nil:
		return verdict(rules.Decision{Rule: "canceled", Reason: "The call ended before the script was judged."}, script.Text)
	case errors.Is(err, shell.ErrLimit):
		return verdict(rules.Decision{Rule: "limit_exceeded", Reason: "The script is " + err.Error() + ". Split it into smaller calls."}, script.Text)
	case err != nil:
		return verdict(rules.Decision{Rule: "parse_error", Reason: "The script cannot be parsed: " + err.Error() + ". Correct its syntax and send it again."}, script.Text)
	case result.Allowed && needsStdin:
		result = verdict(rules.Decision{Rule: "unread_stdin", Reason: "The script runs its standard input as shell code, which must be read first. Pass that code as the command instead."}, script.Text)
		result.NeedsStdin = true
	case result.Rule == "":
		return verdict(rules.Decision{Allowed: true, Rule: "no_command", Reason: "No rule forbids the call, and it runs no command."}, script.Text)
	}
	result.Discards = discards
	return result
}

func isDiscard(f fact.Fact) bool {
	spawn, ok := f.(fact.Spawn)
	return ok && spawn.Discards
}

func markOpaque(facts []fact.Fact) {
	for i, f := range facts {
		if spawn, ok := f.(fact.Spawn); ok {
			spawn.Opaque = true
			facts[i] = spawn
		}
	}
}

func (script Script) run(sandbox *program.Sandbox) program.Run {
	run := program.Run{
		Shell:  cmp.Or(script.Shell, "sh"),
		Script: program.Word(script.Text),
		Dir:    program.Resolve(cmp.Or(program.Word(sandbox.Workspace), program.Unknown), program.Word(script.Cwd)),
		Env:    make(map[string]program.Word, len(script.Env)),
		Stdin:  program.Word(script.Stdin),
	}
	for name, value := range script.Env {
		run.Env[name] = program.Word(value)
	}
	if script.Interactive {
		run.Stdin += program.Unknown
	} else if script.StdinPending {
		run.Stdin += program.PendingStdin
	}
	return run
}

// Explain returns a verdict for each distinct command and redirection in a
// script, in the order found. Unlike [Set.Script], which gives the verdict on
// the whole, it goes on past a denial. It ends where the script cannot be read.
func (s *Set) Explain(sc Scope, script Script) []Verdict {
	scope, sandbox := sc.facts(), s.sandbox(sc)
	var found []Verdict
	seen := map[Verdict]bool{}
	// The error is ignored here because Set.Script reports it.
	_, _ = shell.Read(context.Background(), sandbox, s.programs, script.run(sandbox), func(command string, facts []fact.Fact) bool {
		if v := verdict(s.rules.Decide(scope, facts...), command); v.Rule != "" && !seen[v] {
			seen[v] = true
			found = append(found, v)
		}
		return true
	})
	return found
}
