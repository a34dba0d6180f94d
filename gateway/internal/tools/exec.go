package tools

import (
	"cmp"
	"context"
	"io"
	"path"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/strands"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// A Process is a command as ssh and docker exec give it: Argv if that is set,
// and else Script for the sandbox's shell.
type Process struct {
	Script string
	Argv   []string
	Cwd    string
	Env    map[string]string
	// Stdin may be nil. A read of it may outlast the process.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signals may be nil. It carries names such as TERM.
	Signals <-chan string
	// Shell starts the sandbox's shell, which reads its commands from Stdin, in place of Script and Argv.
	Shell bool
	// Terminal, if it is not nil, gives the process a terminal, whose output all goes to Stdout.
	Terminal *Terminal
}

// Exec runs p to its end, and returns its exit code. A denial or a failure is written to p.Stderr.
func (a Access) Exec(ctx context.Context, p Process) int {
	stderr := &lineWriter{w: p.Stderr, terminal: p.Terminal != nil}
	if p.Shell {
		p.Script, p.Argv = "", nil
	}
	exit, err := a.exec(ctx, &command{
		script: p.Script, argv: p.Argv, cwd: p.Cwd, env: p.Env, strands: recognise(p),
		moreStdin: p.Stdin, stdout: p.Stdout, stderr: stderr, output: call.Exact, signals: p.Signals,
		shell: p.Shell, terminal: p.Terminal,
	})
	if err == nil {
		return exit.Code
	}
	f := fault.From(err)
	code, text := fault.ExitFailed, "sandgate: "+f.Message
	switch {
	case f.ByRule():
		code, text = fault.ExitDenied, f.Message
	case f.Code == fault.Forbidden:
		code = fault.ExitDenied
	case f.Code == fault.NotFound && len(p.Argv) > 0:
		code = fault.ExitNotFound
	}
	_ = stderr.line(text) // A caller that cannot be told has gone.
	return code
}

func (a Access) exec(ctx context.Context, cmd *command) (Exit, error) {
	tool := toolBash
	if _, isFile := cmd.fileOp(); isFile {
		tool = toolEditor
	} else if cmd.strands.Kind == strands.Code {
		tool = toolCode
	}
	size := len(cmd.script)
	for _, word := range append(cmd.envList(), cmd.argv...) {
		size += len(word)
	}
	if limit := a.limits().MaxBodyBytes; int64(size) > limit {
		return Exit{}, a.Fail(ctx, a.Sandbox, tool, fault.New(fault.TooLarge, "nothing ran: the command and its variables are over %d bytes (limits.max_body_bytes): send large data on stdin", limit))
	}
	return a.run(ctx, tool, cmd)
}

func recognise(p Process) strands.Operation {
	switch {
	case p.Terminal != nil:
	case len(p.Argv) == 0:
		return strands.Recognise(p.Script)
	case len(p.Argv) == 3 && p.Argv[0] == "sh" && p.Argv[1] == "-c":
		return strands.Recognise(p.Argv[2])
	}
	return strands.Operation{}
}

// fileOp returns what a command does to a file, if it is one of Strands' file strings.
func (cmd *command) fileOp() (policy.FileOp, bool) {
	op, ok := map[strands.Kind]policy.FileOp{
		strands.Read: policy.FileRead, strands.Write: policy.FileWrite, strands.Remove: policy.FileDelete,
	}[cmd.strands.Kind]
	return op, ok
}

// setsVariables reports whether a file string's programs may be other than they
// seem. The locale, which ssh sends unasked, does not count.
func (cmd *command) setsVariables() bool {
	for name := range cmd.env {
		if name != "LANG" && !strings.HasPrefix(name, "LC_") {
			return true
		}
	}
	return cmd.strands.Exports
}

// decideFileString holds one of Strands' file strings to the editor's rules.
// The string itself is what then runs, so its output is the sandbox's own.
func (cmd *command) decideFileString(ctx context.Context, c *call.Call, op policy.FileOp) error {
	file := cmd.strands.Path
	if !strings.HasPrefix(file, "/") {
		dir := cmd.strands.Dir
		if !path.IsAbs(dir) {
			dir = path.Join(cmp.Or(cmd.cwd, c.Runner.Info.WorkingDir), dir)
		}
		// Not path.Join: after a symlink, .. is not the directory before it.
		file = path.Clean(dir) + "/" + file
	}
	var content *newContent
	if op == policy.FileWrite {
		content = &newContent{Reader: strands.Content(cmd.text())}
	}
	if err := decidePath(ctx, c, op, file, content); err != nil {
		return err
	}
	found, err := c.Runner.Locate(ctx, wire.Locate{Path: file, KeepLink: op == policy.FileDelete})
	if err == nil && found.Path != file {
		err = decidePath(ctx, c, op, found.Path, content)
	}
	if err == nil && op != policy.FileRead && found.Unwritable != "" {
		err = sandbox.Denial("outside_writable", found.Unwritable, string(op)+" "+file)
	}
	return err
}
