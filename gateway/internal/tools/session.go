package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/wire"
)

// joinSession has the command start from its session's directory and variables.
// A foreground command first waits for the session's earlier calls, and later
// saves its own state there. A job neither waits for the session nor changes it.
func (cmd *command) joinSession(ctx context.Context, c *call.Call) error {
	if cmd.sessionName == "" {
		return nil
	}
	if err := cmd.check(); err != nil {
		return err
	}
	session, err := c.Sandbox.Sessions.Open(c.Client.Name, cmd.sessionName, workingDir(c.Sandbox), c.Sandbox.Spec().Config.Limits)
	if err != nil {
		return err
	}
	if cmd.sessionName = ""; cmd.job != nil {
		defer session.Close()
	} else {
		c.Defer(session.Close)
		done, err := session.TakeTurn(ctx)
		if err != nil {
			return err
		}
		c.Defer(done)
		cmd.session = session
	}
	if err := c.Connect(ctx); err != nil {
		return err
	}
	cmd.startFrom(session.State(c.Runner.Info))
	cmd.sessionNotice = session.Notice()
	return nil
}

// startFrom fills in what the call itself does not set.
func (cmd *command) startFrom(state wire.ShellState) {
	if cmd.cwd == "" && state.Dir != "" {
		cmd.cwd, cmd.cwdInherited = state.Dir, true
	}
	env := envMap(state.Set)
	maps.Copy(env, cmd.env)
	cmd.env, cmd.unset = env, state.Unset
}

// leaveGoneDir moves a command whose session's directory is gone to the workspace, where it has yet to be judged.
func (cmd *command) leaveGoneDir(c *call.Call) error {
	_, err := fmt.Fprintf(c.Stderr, "sandgate: the session's directory %s is gone, so this call starts in %s\n", cmd.cwd, c.Runner.Info.WorkingDir)
	cmd.cwd, cmd.cwdInherited = "", false
	if cmd.session != nil {
		state := cmd.session.State(c.Runner.Info)
		state.Dir = ""
		_ = cmd.session.SetState(state, c.Runner.Info) // The call saves it again when it ends.
	}
	return cmp.Or(err, call.ErrDecideAgain)
}

// saveSession keeps the state that the runner reports, but only if a later call could start from it.
func (cmd *command) saveSession(c *call.Call, state *wire.ShellState, stderr *lineWriter) {
	if cmd.session == nil || state == nil || state.Size() > wire.MaxShellState || !path.IsAbs(state.Dir) {
		return
	}
	next := command{script: "pwd"}
	if next.startFrom(*state); next.check() != nil {
		return
	}
	c.Sandbox.LearnSecrets(state.Set)
	if old := cmd.session.State(c.Runner.Info); !slices.Equal(state.Set, old.Set) && next.deniedForVariables(c) {
		// Not even unset could run, so the session would be of no more use.
		_ = stderr.line("sandgate: the session does not keep this call's variables: with them, the policy would deny every command")
		state.Set, state.Unset = old.Set, old.Unset
	}
	if cmd.session.SetState(*state, c.Runner.Info) != nil {
		_ = stderr.line("sandgate: the gateway cannot save the session, so a restart would lose this call's directory and variables; its log has the cause")
	}
}

func (cmd *command) deniedForVariables(c *call.Call) bool {
	without := *cmd
	without.env = nil
	ctx := context.Background() // The session is saved even if the caller has left.
	return !c.Sandbox.Spec().LogOnly() && !cmd.verdict(ctx, c, nil).Allowed && without.verdict(ctx, c, nil).Allowed
}
