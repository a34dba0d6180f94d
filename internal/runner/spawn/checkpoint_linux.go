package spawn

import (
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// holdForCheckpoint makes a wait, and returns the question that has the gateway take a checkpoint before command.
func (s *supervisor) holdForCheckpoint(a *attempt, command string) *wire.Question {
	discard := &wire.Discard{Command: command}
	if pids := ancestors(a.pid, s.worker); len(pids) > 0 && policy.GitSubcommand(a.process) == "" {
		discard.Parent = pids[0]
	}
	// The id differs from that of an approval, which the same exec may just have had.
	q := &wire.Question{ID: a.id ^ 1<<63, Discard: discard}
	a.checkpointed = true
	s.holds.wait(a)
	return q
}
