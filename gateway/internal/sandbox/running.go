package sandbox

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

// pushTurnTimeout is how long a push waits for another command's push to reach the gate.
const pushTurnTimeout = 5 * time.Second

// A Command is one that runs in a sandbox that asks for approvals. The spawn
// check and the gate ask in its name, and it keeps their answers for its caller.
type Command struct {
	Client, Tool string
	// Text is the script, and Act is what an approval of the whole call is bound to.
	Text, Act string
	// SpawnCheck is set if its programs are judged as they start.
	SpawnCheck bool
	// Approved are the programs of its script that an operator has approved.
	Approved []policy.HeldProgram

	sandbox *Sandbox
	ctx     context.Context

	// The rest is guarded by commands.mu. atSpawn and atGate are those of Approved that the layer has yet to see.
	atSpawn, atGate []policy.HeldProgram
	// pushing is not nil from when it announces a push until that reaches the gate, and is then closed.
	pushing   chan struct{}
	approvals string
	// refusal is the last answer that was not an approval, until refusedAct is approved after all.
	refusal    error
	refusedAct string
}

// commands are the running Commands of one sandbox.
type commands struct {
	mu  sync.Mutex
	all []*Command // guarded by mu
}

// Track counts c as running until end is called. That returns the ids of the approvals
// that c used as it ran, and the error for an act of c's that is still pending or was denied.
func (s *Sandbox) Track(ctx context.Context, c *Command) (end func() (approvals string, refusal error)) {
	ctx, cancel := context.WithCancel(ctx)
	c.sandbox, c.ctx, c.atSpawn, c.atGate = s, ctx, slices.Clone(c.Approved), slices.Clone(c.Approved)
	s.commands.mu.Lock()
	defer s.commands.mu.Unlock()
	s.commands.all = append(s.commands.all, c)
	return func() (string, error) {
		cancel()
		s.commands.mu.Lock()
		defer s.commands.mu.Unlock()
		s.commands.all = slices.DeleteFunc(s.commands.all, func(other *Command) bool { return other == c })
		c.stopPushing()
		return c.approvals, c.refusal
	}
}

func (c *Command) stopPushing() {
	if c.pushing != nil {
		close(c.pushing)
		c.pushing = nil
	}
}

// announcePush makes c the sender of the next push. A request at the gate does not say whose it is, so commands take turns.
func (c *Command) announcePush() {
	commands := &c.sandbox.commands
	timeout := c.sandbox.services.Clock.NewTimer(pushTurnTimeout)
	defer timeout.Stop()
	for late := false; c.ctx.Err() == nil; {
		commands.mu.Lock()
		i := slices.IndexFunc(commands.all, func(other *Command) bool { return other != c && other.pushing != nil })
		if i < 0 || late {
			c.stopPushing()
			c.pushing = make(chan struct{})
			commands.mu.Unlock()
			return
		}
		turn := commands.all[i].pushing
		commands.mu.Unlock()
		select {
		case <-turn:
		case <-c.ctx.Done():
		case <-timeout.Chan():
			late = true
		}
	}
}

// A Sender is what is known of who sent a request through the tunnel.
type Sender struct {
	// Client is "" if that cannot be told. Command is nil if it cannot.
	Client  string
	Command *Command
	// Approved are the rules that were lifted for the request when the command's script was approved.
	Approved Approved
}

// FindSender tells who sent a push, or else an API request, that needs these rules lifted. Call it once for each push.
func (s *Sandbox) FindSender(push bool, rules []string) (sender Sender) {
	s.commands.mu.Lock()
	defer s.commands.mu.Unlock()
	// With a spawn check, a push to a forge is never approved as a script, but for its commits.
	// Nor does a script's approval count while another command runs, since the request may be that one's.
	scriptCounts := func(c *Command) bool { return (!push || !c.SpawnCheck) && len(s.commands.all) == 1 }
	likely := slices.DeleteFunc(slices.Clone(s.commands.all), func(c *Command) bool { return !push || c.pushing == nil })
	guessed := len(likely) == 0
	if guessed {
		likely = s.commands.all
	}
	if len(likely) == 0 || slices.ContainsFunc(likely, func(c *Command) bool { return c.Client != likely[0].Client }) {
		return sender
	}
	c := likely[0]
	// With a spawn check, a push that was not announced may come from a process that has outlived its command.
	if sender.Client = c.Client; len(likely) > 1 || guessed && push && c.SpawnCheck {
		return sender
	}
	if sender.Command = c; push {
		c.stopPushing()
	}
	for _, rule := range rules {
		if i := slices.IndexFunc(c.atGate, func(p policy.HeldProgram) bool { return p.Rule == rule }); i >= 0 && scriptCounts(c) {
			c.atGate, sender.Approved = slices.Delete(c.atGate, i, i+1), append(sender.Approved, rule)
		}
	}
	return sender
}

// OnEnd has f called when c ends, unless stop is called first.
func (c *Command) OnEnd(f func()) (stop func() bool) { return context.AfterFunc(c.ctx, f) }

// NoteAnswer keeps the outcome of asking about one of c's acts: the ids of the approvals, or the refusal.
func (c *Command) NoteAnswer(act, approvals string, err error) {
	c.sandbox.commands.mu.Lock()
	defer c.sandbox.commands.mu.Unlock()
	switch {
	case err == nil:
		if c.approvals = joinIDs(c.approvals, approvals); act == c.refusedAct {
			c.refusal = nil
		}
	case fault.From(err).ByRule():
		c.refusal, c.refusedAct = err, act
	}
}
