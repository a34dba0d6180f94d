package tools

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/recordings"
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
	if cmd.shell {
		cmd.script = shellName(c)
		c.Entry.Command = cmd.script
	}
	if op, isFile := cmd.fileOp(); isFile {
		if err := cmd.decideFileString(ctx, c, op); err != nil || !cmd.setsVariables() {
			return err
		}
		c.Entry.Tool = toolBash
	}
	err := c.Enforce(ctx, sandbox.Act{
		Decide: func() (policy.Decision, error) {
			if cmd.mainProgram && c.Runner.Info.SpawnCheck {
				return c.Decide((*policy.Set).Tool), nil
			}
			d, err := cmd.judge(ctx, c)
			if !d.NeedsStdin {
				return d, err
			}
			if cmd.terminal != nil {
				cmd.interactive = true // What will be typed cannot be read first.
			} else if err := cmd.readStdin(ctx); err != nil {
				return d, err
			}
			return cmd.judge(ctx, c)
		},
		Describe: func(held []policy.Verdict) (approvals.Request, error) { return cmd.request(c, held), nil },
	})
	if err == nil {
		err = cmd.checkpoint(ctx, c)
	}
	if err == nil && cmd.terminal != nil {
		c.Entry.Recording = recordings.Path(c.Entry.ID)
	}
	return err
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

// judge waits its turn and returns the policy's decision, or an error if ctx ends first.
func (cmd *command) judge(ctx context.Context, c *call.Call) (policy.Decision, error) {
	done, err := awaitTurn(ctx, len(cmd.text())+len(cmd.stdin))
	if err != nil {
		return policy.Decision{}, err
	}
	defer done()
	files := &runnerFiles{ctx: ctx, runner: c.Runner}
	d := cmd.verdict(ctx, c, files)
	cmd.discarding = d.Discards
	if cmd.approved = nil; len(d.Held) > 0 {
		set, scope := c.Policy()
		scope, script := cmd.forPolicy(c, scope, files)
		cmd.approved = set.HeldPrograms(ctx, scope, script)
	}
	return d, context.Cause(ctx)
}

func (cmd *command) verdict(ctx context.Context, c *call.Call, files policy.Files) policy.Decision {
	return c.Decide(func(set *policy.Set, scope policy.Scope) policy.Verdict {
		scope, script := cmd.forPolicy(c, scope, files)
		return set.ScriptContext(ctx, scope, script)
	})
}

// forPolicy completes scope, and describes the command.
func (cmd *command) forPolicy(c *call.Call, scope policy.Scope, files policy.Files) (policy.Scope, policy.Script) {
	env := envMap(c.Sandbox.Spec().Env)
	for _, name := range cmd.unset {
		delete(env, name)
	}
	maps.Copy(env, cmd.env)
	scope.Files, scope.Checkpoints = files, c.Sandbox.Spec().AutoCheckpoints()
	scope.GHGate = c.Runner.Info.GHGate && !slices.Contains(cmd.unset, "GH_CONFIG_DIR")
	scope.GitGate = strings.Join(c.Runner.Info.GitGate, " ")
	return scope, policy.Script{
		Text: cmd.text(), Shell: c.Runner.Info.Shell, Cwd: cmd.cwd, Env: env,
		Stdin: string(cmd.stdin), StdinPending: cmd.moreStdin != nil, Opaque: cmd.opaque || cmd.interactive, Interactive: cmd.interactive,
	}
}
