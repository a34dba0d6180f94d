package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/quote"
	"github.com/sandgate/sandgate/internal/strands"
	"github.com/sandgate/sandgate/internal/valid"
	"github.com/sandgate/sandgate/internal/wire"
)

// An Exit is how a command ended.
type Exit struct {
	// Code is 124 after a timeout, and 128+n after signal n.
	Code     int
	TimedOut bool
}

// A command is a script with all that its caller gives it.
type command struct {
	script string
	// argv, if it is set, runs in place of script.
	argv  []string
	cwd   string
	env   map[string]string
	stdin []byte
	// moreStdin, if it is not nil, follows stdin.
	moreStdin io.Reader
	signals   <-chan string
	// meaning is set at the doors that Strands' own strings come by.
	meaning strands.Operation
	// job and started are set for a job.
	job     string
	started func(link.Tree)
	// unset and cwdInherited come from a session. leaves, if it is not nil, gets the state that the shell ends in.
	unset        []string
	cwdInherited bool
	leaves       *wire.ShellState
	// shellCode says that argv is SHELL -c CODE, and opaque that stdin is the code for argv.
	shellCode, opaque bool
	// timeout is zero for none.
	timeout        time.Duration
	stdout, stderr io.Writer
}

// text is the command as shell code.
func (c *command) text() string {
	if len(c.argv) > 0 {
		return quote.Words(c.argv...)
	}
	return c.script
}

func (c *command) envList() (entries []string) {
	for name, value := range c.env {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// envMap reads entries of the form NAME=VALUE. Of two with one name, the later counts.
func envMap(entries []string) map[string]string {
	env := map[string]string{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

func (c *command) check() error {
	// A shell drops a NUL, and so would run other words than the policy read.
	if strings.ContainsRune(c.text(), 0) {
		return fault.New(fault.BadInput, "command holds a NUL character, which a shell cannot take")
	}
	if c.cwd != "" && (!path.IsAbs(c.cwd) || strings.ContainsRune(c.cwd, 0)) {
		return fault.New(fault.BadInput, "cwd must be an absolute path, not %.200q", c.cwd)
	}
	for name, value := range c.env {
		if !valid.EnvName(name) {
			return fault.New(fault.BadInput, "env: %.80q is not a variable name: use letters, digits and _, and no digit first", name)
		}
		if strings.ContainsRune(value, 0) {
			return fault.New(fault.BadInput, "env: the value of %s holds a NUL character", name)
		}
	}
	return nil
}

// run is the pipeline for every command, whichever door it came by.
func (a *Access) run(ctx context.Context, tool string, cmd command) (exit Exit, err error) {
	a.sandbox.noteSecrets(cmd.envList())
	t := a.track(ctx, tool, cmd.asked())
	defer func() { t.exited(exit, err) }()
	if err := cmd.check(); err != nil {
		return Exit{}, err
	}
	defer a.sandbox.use()()
	c, err := a.begin(ctx, t)
	if err != nil {
		return Exit{}, err
	}
	for {
		if err := c.decideCommand(ctx, &cmd); err != nil {
			return Exit{}, err
		}
		t.entry.Cwd, t.entry.Tool = cmd.cwd, c.tool
		if err := t.start(); err != nil {
			return Exit{}, err
		}
		if exit, err := c.execute(ctx, &cmd); !errors.Is(err, errDirGone) {
			return exit, err
		}
		if err := c.leaveGoneDir(&cmd); err != nil {
			return Exit{}, err
		}
	}
}

func (c *call) execute(ctx context.Context, cmd *command) (Exit, error) {
	run := wire.Run{Script: cmd.script, Argv: cmd.argv, Cwd: cmd.cwd, Env: cmd.envList(), Stdin: cmd.stdin, Timeout: cmd.timeout}
	run.Caller = wire.Caller{Client: c.caller.Name(), Tool: c.tool, FileString: c.tool == toolEditor}
	run.Unset, run.CwdInherited, run.Save, run.ShellCode = cmd.unset, cmd.cwdInherited, cmd.leaves != nil, cmd.shellCode
	remedy := "give a longer timeout"
	if most := c.sandbox.terms.Load().maxTimeout; most > 0 && (run.Timeout == 0 || run.Timeout >= most) {
		run.Timeout, remedy = most, "that is the sandbox's max_timeout"
	}
	stderr := &lineEnder{w: cmd.stderr}
	exit, err := c.runner.Run(ctx, run, link.Streams{Stdin: cmd.moreStdin, Stdout: cmd.stdout, Stderr: stderr, Notice: stderr.line, Signals: cmd.signals, Started: cmd.started})
	if exit.DirGone && cmd.cwdInherited {
		return Exit{}, errDirGone
	}
	c.keepState(cmd, exit.Shell, stderr)
	if warning := c.sandbox.sizeWarning(); warning != "" && err == nil && c.tool != toolEditor {
		err = stderr.line(warning)
	}
	if err != nil || !exit.TimedOut {
		return Exit{Code: exit.Code}, err
	}
	err = stderr.line(fmt.Sprintf("sandgate: timed out after %v; %s", run.Timeout, remedy))
	return Exit{Code: fault.ExitTimedOut, TimedOut: true}, err
}

// A lineEnder lets the gateway add a line of its own to a command's output.
type lineEnder struct {
	w       io.Writer
	midLine bool
}

func (l *lineEnder) Write(p []byte) (int, error) {
	if len(p) > 0 {
		l.midLine = p[len(p)-1] != '\n'
	}
	return l.w.Write(p)
}

func (l *lineEnder) line(text string) error {
	if l.midLine {
		text = "\n" + text
	}
	_, err := io.WriteString(l, text+"\n")
	return err
}
