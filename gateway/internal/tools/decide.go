package tools

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

const maxStdinScript = 16 << 20

// decide completes the command from its session, and has the policy judge all of
// it that is shell code, which may include its stdin.
func (cmd *command) decide(ctx context.Context, c *call.Call) error {
	if err := cmd.joinSession(ctx, c); err != nil {
		return err
	}
	c.Sandbox.LearnSecrets(cmd.envList())
	c.Entry.Cwd, c.Entry.Env = cmd.cwd, slices.Sorted(maps.Keys(cmd.env))
	if err := cmd.check(); err != nil {
		return err
	}
	// The policy needs to know the sandbox's shell and directories.
	if err := c.Connect(ctx); err != nil {
		return err
	}
	if op, isFile := cmd.fileOp(); isFile {
		if err := cmd.decideFileString(ctx, c, op); err != nil || !cmd.setsVariables() {
			return err
		}
		c.Entry.Tool = toolBash
	}
	verdict, err := cmd.judge(ctx, c)
	if verdict.NeedsStdin {
		if err := cmd.readStdin(ctx); err != nil {
			return err
		}
		verdict, err = cmd.judge(ctx, c)
	}
	if err != nil {
		return err
	}
	return c.Enforce(verdict)
}

// readStdin waits for the end of a stdin that is to run as shell code.
func (cmd *command) readStdin(ctx context.Context) error {
	var script []byte
	read, from := make(chan error, 1), io.LimitReader(cmd.moreStdin, maxStdinScript+1)
	go func() {
		var err error
		script, err = io.ReadAll(from)
		read <- err
	}()
	var timedOut <-chan time.Time
	if cmd.timeout > 0 {
		timedOut = time.After(cmd.timeout)
	}
	select {
	case <-timedOut:
		return fault.New(fault.BadInput, "nothing ran: the script on stdin must be read whole to be checked, and did not end within %v", cmd.timeout)
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-read:
		if err != nil {
			return fault.New(fault.BadInput, "nothing ran: the script on stdin broke off: %v", err)
		}
	}
	if len(script) > maxStdinScript {
		return sandbox.Denial("limit_exceeded", fmt.Sprintf("The script on stdin is over %d MiB. Split it into smaller calls.", maxStdinScript>>20), "the script on stdin")
	}
	cmd.stdin, cmd.moreStdin = append(cmd.stdin, script...), nil
	return nil
}

// judge waits its turn and returns the policy's verdict, or an error if ctx ends first.
func (cmd *command) judge(ctx context.Context, c *call.Call) (policy.Verdict, error) {
	done, err := awaitTurn(ctx, len(cmd.text())+len(cmd.stdin))
	if err != nil {
		return policy.Verdict{}, err
	}
	defer done()
	verdict := cmd.verdict(ctx, c, &runnerFiles{ctx: ctx, runner: c.Runner})
	return verdict, context.Cause(ctx)
}

func (cmd *command) verdict(ctx context.Context, c *call.Call, files policy.Files) policy.Verdict {
	env := envMap(c.Sandbox.Spec().Env)
	for _, name := range cmd.unset {
		delete(env, name)
	}
	maps.Copy(env, cmd.env)
	set, scope := c.Policy()
	scope.Files = files
	scope.GHGate = c.Runner.Info.GHGate && !slices.Contains(cmd.unset, "GH_CONFIG_DIR")
	scope.GitGate = strings.Join(c.Runner.Info.GitGate, " ")
	return set.ScriptContext(ctx, scope, policy.Script{
		Text: cmd.text(), Shell: c.Runner.Info.Shell, Cwd: cmd.cwd, Env: env,
		Stdin: string(cmd.stdin), StdinPending: cmd.moreStdin != nil, Opaque: cmd.opaque,
	})
}
