package tools

import (
	"context"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/wire"
)

// checkpoint takes those that must precede the command.
func (cmd *command) checkpoint(ctx context.Context, c *call.Call) error {
	// Even a command that starts with checkpoints off has its Discards, since a reload may turn them on.
	lasting := cmd.mainProgram || cmd.terminal != nil
	cmd.discards = c.Sandbox.NewDiscards(c.Runner, c.Client.Name, lasting)
	reason := audit.FirstCall
	if cmd.mainProgram {
		reason = audit.RunStart
	}
	taken, err := c.Sandbox.FirstCheckpoint(ctx, c.Runner, c.Client.Name, reason)
	if err != nil || cmd.discarding == "" {
		return err
	}
	if taken {
		cmd.discards.Taken()
		return nil
	}
	return cmd.discards.Before(ctx, wire.Discard{Command: cmd.discarding})
}
