package tools

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/jobs"
	"github.com/sandgate/sandgate/gateway/internal/recordings"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/gateway/internal/sessions"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/escape"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/quote"
	"github.com/sandgate/sandgate/internal/strands"
	"github.com/sandgate/sandgate/internal/valid"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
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
	argv []string
	cwd  string
	env  map[string]string
	// timeout is zero for none.
	timeout time.Duration
	stdin   []byte
	// moreStdin, if it is not nil, follows stdin.
	moreStdin      io.Reader
	stdout, stderr io.Writer
	output         call.Output
	signals        <-chan string
	// strands is what the script means, if it is one that the Strands SDK sends to the SSH or Docker door.
	strands strands.Operation
	// shellCode says that argv is SHELL -c CODE, and opaque that stdin is the code for argv.
	shellCode, opaque bool
	// job is set for a command that runs in the background.
	job *jobs.Job
	// approved are the programs of the script that needed approval, which they have had by the time that it runs.
	approved []policy.HeldProgram
	// refusedMidway is set if the command ran, but one of its acts is pending or was denied by an operator.
	refusedMidway bool
	// discarding is its first part that would throw away work, or "".
	discarding string
	// discards takes its checkpoints. It is nil for a Strands file operation.
	discards *sandbox.Discards
	// mainProgram is set by RunProgram.
	mainProgram bool

	// shell says that the sandbox's shell runs by itself. script is then its name.
	shell bool
	// terminal is nil unless the command has one. interactive says that it runs what is typed there.
	terminal    *Terminal
	interactive bool
	recording   *recordings.Recording

	// sessionName is the session that the command starts from, until it has joined it.
	sessionName string
	// unset and cwdInherited come from that session.
	unset        []string
	cwdInherited bool
	// sessionNotice, if it is set, says what a restart has lost of that session.
	sessionNotice string
	// session, if it is not nil, gets the state that the shell ends in.
	session *sessions.Session
}

// text is the command as shell code.
func (cmd *command) text() string {
	if len(cmd.argv) > 0 {
		return quote.Words(cmd.argv...)
	}
	return cmd.script
}

func (cmd *command) envList() (entries []string) {
	for name, value := range cmd.env {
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

func (cmd *command) check() error {
	// A shell drops a NUL, and so would run other words than the policy read.
	if strings.ContainsRune(cmd.text(), 0) {
		return fault.New(fault.BadInput, "command holds a NUL character, which a shell cannot take")
	}
	if cmd.cwd != "" && (!path.IsAbs(cmd.cwd) || strings.ContainsRune(cmd.cwd, 0)) {
		return fault.New(fault.BadInput, "cwd must be an absolute path, not %.200q", cmd.cwd)
	}
	for name, value := range cmd.env {
		if !valid.EnvName(name) {
			return fault.New(fault.BadInput, "env: %.80q is not a variable name: use letters, digits and _, and no digit first", name)
		}
		if strings.ContainsRune(value, 0) {
			return fault.New(fault.BadInput, "env: the value of %s holds a NUL character", name)
		}
	}
	return cmd.terminal.check()
}

// entry describes the command for the record, without the data that it is given.
func (cmd *command) entry(tool string) audit.Entry {
	e := audit.Entry{Event: audit.Call, Tool: tool, Command: cmd.text(), StdinBytes: len(cmd.stdin)}
	if cmd.job != nil {
		e.Job = cmd.job.ID
	}
	if op, isFile := cmd.fileOp(); isFile {
		e.Op, e.Path = string(op), cmd.strands.Path
	} else if cmd.opaque {
		e.Code, e.StdinBytes = string(cmd.stdin), 0
	} else if cmd.strands.Kind == strands.Code {
		script := cmd.script
		if len(cmd.argv) > 0 {
			script = cmd.argv[len(cmd.argv)-1]
		}
		e.Code = strands.Source(script)
	}
	return e
}

// run is the operation behind every command, whichever tool or door it came by.
func (a Access) run(ctx context.Context, tool string, cmd *command) (exit Exit, err error) {
	err = a.Do(ctx, a.Sandbox, call.Op{
		Entry: cmd.entry(tool), Who: call.Anyone, Stdout: cmd.stdout, Stderr: cmd.stderr, Output: cmd.output,
		Decide: cmd.decide,
		Run: func(ctx context.Context, c *call.Call) (err error) {
			if exit, err = cmd.execute(ctx, c); err == nil {
				c.Entry.ExitCode, c.Entry.TimedOut = &exit.Code, exit.TimedOut
			}
			return err
		},
	})
	return exit, err
}

func (cmd *command) execute(ctx context.Context, c *call.Call) (Exit, error) {
	tool := c.Entry.Tool
	run := wire.Run{
		Script: cmd.script, Argv: cmd.argv, Cwd: cmd.cwd, Env: cmd.envList(), Stdin: cmd.stdin, Timeout: cmd.timeout,
		Unset: cmd.unset, CwdInherited: cmd.cwdInherited, Save: cmd.session != nil, ShellCode: cmd.shellCode, Shell: cmd.shell,
		Caller: wire.Caller{Client: c.Client.Name, Tool: tool, FileString: tool == toolEditor, DirectNotices: cmd.mainProgram},
	}
	remedy := "give a longer timeout"
	if cmd.mainProgram {
		run.Script, run.Argv = execScript(cmd.argv), nil
	} else if limit := c.Sandbox.Spec().MaxTimeout; limit > 0 && (run.Timeout == 0 || run.Timeout >= limit) {
		run.Timeout, remedy = limit, "that is the sandbox's max_timeout"
	}
	stderr := &lineWriter{w: c.Stderr}
	streams := link.Streams{Stdin: cmd.moreStdin, Stdout: c.Stdout, Stderr: stderr, Notice: stderr.line, Signals: cmd.signals}
	if cmd.terminal != nil {
		detach, err := cmd.attachTerminal(c, &run, &streams, stderr)
		if err != nil {
			return Exit{}, err
		}
		defer detach()
	}
	if tool != toolEditor && c.Sandbox.TakeWoken() {
		if err := stderr.line("sandgate: the sandbox was stopped and has started again: its earlier processes are gone, and its workspace is kept"); err != nil {
			return Exit{}, err
		}
	}
	if cmd.discards != nil {
		if warning := c.Sandbox.TakeCheckpointWarning(); warning != "" {
			if err := stderr.line(escape.Text(warning)); err != nil {
				return Exit{}, err
			}
		}
	}
	if cmd.sessionNotice != "" {
		if err := stderr.line(cmd.sessionNotice); err != nil {
			return Exit{}, err
		}
		cmd.sessionNotice = ""
	}
	untrack := func() error { return nil }
	if c.Sandbox.Spec().Asks() {
		untrack = cmd.track(ctx, c, &streams)
	}
	if cmd.discards != nil {
		streams.Ask = cmd.discards.Answering(ctx, streams.Ask)
	}
	var exit link.Exit
	var err error
	if cmd.job != nil {
		exit, err = c.Sandbox.RunJob(ctx, c.Runner, cmd.job, run, c.Entry, streams.Ask)
	} else {
		exit, err = c.Runner.Run(ctx, run, streams)
	}
	refusal := untrack()
	if cmd.mainProgram {
		c.Runner.AwaitDenials(ctx, exit) // The gateway is about to close.
	}
	if exit.DirGone && cmd.cwdInherited {
		return Exit{}, cmd.leaveGoneDir(c)
	}
	cmd.saveSession(c, exit.Shell, stderr)
	// Commands go on running in a workspace that is too large, since they are how space is freed.
	if size, over := c.Sandbox.Oversize(); over && err == nil && tool != toolEditor {
		err = stderr.line(fmt.Sprintf("sandgate: the workspace is over its size limit (%s when last measured): delete what you do not need from %s", size, c.Runner.Info.WorkingDir))
	}
	if err != nil || !exit.TimedOut {
		return Exit{Code: exit.Code}, cmp.Or(err, refusal)
	}
	err = stderr.line(fmt.Sprintf("sandgate: timed out after %v; %s", run.Timeout, remedy))
	return Exit{Code: fault.ExitTimedOut, TimedOut: true}, err
}

// A lineWriter lets the gateway add a line of its own to a command's output.
type lineWriter struct {
	w       io.Writer
	midLine bool
	// terminal is set if w leads to one.
	terminal bool
}

func (l *lineWriter) Write(p []byte) (int, error) {
	if len(p) > 0 {
		l.midLine = p[len(p)-1] != '\n'
	}
	return l.w.Write(p)
}

func (l *lineWriter) line(text string) error {
	if l.midLine {
		text = "\n" + text
	}
	if text += "\n"; l.terminal {
		text = forTerminal(text)
	}
	_, err := io.WriteString(l, text)
	return err
}
