package sandbox

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/quote"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// Answer returns nil if a program that the spawn check holds may start. All of q comes from the untrusted runner.
func (c *Command) Answer(q wire.Question) error {
	s := c.sandbox
	if q.Discard != nil { // Its command is a job from before a restart.
		runner, err := s.Link.Runner(c.ctx)
		if err != nil {
			return err
		}
		return s.answerStray(runner, q)
	}
	if len(q.Rules) == 0 {
		c.announcePush()
		return nil
	}
	if len(q.Argv) == 0 || q.Size() > wire.MaxQuestion {
		return fault.New(fault.BadInput, "sandgate: this program needs an operator's approval, but its arguments cannot be shown to one")
	}
	var held []policy.Verdict
	for _, rule := range slices.Compact(slices.Sorted(slices.Values(q.Rules))) {
		if !slices.Contains(s.Spec().policies.lockedSources.Ask, rule) {
			return Denial(rule, "This rule cannot be lifted by an approval.", q.Argv[0])
		}
		if !c.useScriptApproval(rule, q) {
			held = append(held, policy.Verdict{Rule: rule})
		}
	}
	if len(held) == 0 {
		return nil
	}
	shown := quote.Words(q.Argv...)
	for _, argv := range q.Git {
		shown = quote.Words(argv...) + " # runs " + shown
	}
	// The prefix keeps a runner from getting an approval that the gate would accept.
	request := approvals.Request{Client: c.Client, Command: shown + " # in " + q.Cwd, Act: fmt.Sprintf("spawn %q %q %q %s", q.Argv, q.Git, q.Cwd, c.Act)}
	ids, err := s.ask(c.ctx, request, held)
	c.NoteAnswer(request.Act, ids, err)
	e := audit.Entry{Event: audit.Spawn, Client: c.Client, Tool: c.Tool, Command: shown, Cwd: q.Cwd, Rule: held[0].Rule, Approval: ids}
	if err != nil {
		NoteRefusal(&e, err)
	} else {
		e.Verdict = audit.Allow
	}
	_, _ = s.Recorder.RecordWithin(events.Quota{Kind: audit.Spawn}, e) // The store has recorded the approval itself.
	return err
}

// useScriptApproval reports whether the program of q was approved with the script, and has not run yet.
func (c *Command) useScriptApproval(rule string, q wire.Question) bool {
	c.sandbox.commands.mu.Lock()
	defer c.sandbox.commands.mu.Unlock()
	// A command's own first program is not judged, so only the steps of such a git are seen.
	for _, argv := range append([][]string{q.Argv}, q.Git...) {
		line := strings.Join(argv, " ")
		i := slices.Index(c.atSpawn, policy.HeldProgram{Rule: rule, Command: line})
		if i < 0 {
			i = slices.IndexFunc(c.atSpawn, func(p policy.HeldProgram) bool { return p.Rule == rule && mayExpandTo(p.Command, line) })
		}
		if i >= 0 {
			c.atSpawn = slices.Delete(c.atSpawn, i, i+1)
			return true
		}
	}
	return false
}

// wildcards turns the unknown words and the globs of a quoted command into a regular expression.
var wildcards = strings.NewReplacer(" …", ".*", "…", ".*", `\*`, ".*", `\?`, ".")

// mayExpandTo reports whether a command in a script can be the one that ran as line.
func mayExpandTo(command, line string) bool {
	matched, err := regexp.MatchString("(?s)^"+wildcards.Replace(regexp.QuoteMeta(command))+"$", line)
	return err == nil && matched
}
