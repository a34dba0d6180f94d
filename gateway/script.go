package gateway

import (
	"context"
	"fmt"
	"io"
	"maps"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

const maxStdinScript = 16 << 20

// decideCommand judges all of cmd that is shell code, which may include its stdin.
func (c *call) decideCommand(ctx context.Context, cmd *command) error {
	if op, isFile := cmd.fileOp(); isFile {
		if err := c.decideFileString(ctx, op, cmd); err != nil || !cmd.setsVariables() {
			return err
		}
		c.tool = toolBash
	}
	verdict := c.judge(cmd)
	if verdict.NeedsStdin {
		if err := cmd.readStdin(ctx); err != nil {
			return err
		}
		verdict = c.judge(cmd)
	}
	return c.enforce(verdict)
}

// readStdin waits for the end of a stdin that is to run as shell code.
func (c *command) readStdin(ctx context.Context) error {
	var script []byte
	read, from := make(chan error, 1), io.LimitReader(c.moreStdin, maxStdinScript+1)
	go func() {
		var err error
		script, err = io.ReadAll(from)
		read <- err
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-read:
		if err != nil {
			return fault.New(fault.BadInput, "nothing ran: the script on stdin broke off: %v", err)
		}
	}
	if len(script) > maxStdinScript {
		return denial("limit_exceeded", fmt.Sprintf("The script on stdin is over %d MiB. Split it into smaller calls.", maxStdinScript>>20), "the script on stdin")
	}
	c.stdin, c.moreStdin = append(c.stdin, script...), nil
	return nil
}

func (c *call) judge(cmd *command) policy.Verdict {
	env := envMap(c.sandbox.settings.Env)
	for _, name := range cmd.unset {
		delete(env, name)
	}
	maps.Copy(env, cmd.env)
	set, scope := c.policy()
	return set.Script(scope, policy.Script{
		Text: cmd.text(), Shell: c.runner.Info.Shell, Cwd: cmd.cwd, Env: env, Stdin: string(cmd.stdin), StdinPending: cmd.moreStdin != nil,
		Opaque: cmd.opaque,
	})
}
