package gateway

import (
	"cmp"
	"context"
	"io"
	"path"
	"strings"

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
}

// Exec runs p to its end, and returns its exit code. A denial or a failure is
// written to p.Stderr. If ctx ends first, so does p, with all that it started.
func (a *Access) Exec(ctx context.Context, p Process) int {
	stderr := &lineEnder{w: p.Stderr}
	cmd := command{
		script: p.Script, argv: p.Argv, cwd: p.Cwd, env: p.Env,
		moreStdin: p.Stdin, stdout: p.Stdout, stderr: stderr, signals: p.Signals,
	}
	cmd.meaning = p.meaning()
	tool := toolEditor
	switch cmd.meaning.Kind {
	case strands.Other:
		tool = toolBash
	case strands.Code:
		tool = toolCode
	case strands.Read, strands.Write, strands.Remove:
	}
	exit, err := a.runAdmitted(ctx, tool, cmd)
	if err == nil {
		return exit.Code
	}
	f := fault.From(err)
	code, text := fault.ExitFailed, "sandgate: "+f.Message
	switch {
	case f.Code == fault.Denied:
		code, text = fault.ExitDenied, f.Message
	case f.Code == fault.Forbidden:
		code = fault.ExitDenied
	case f.Code == fault.NotFound && len(p.Argv) > 0:
		code = fault.ExitNotFound
	}
	_ = stderr.line(text) // A caller that cannot be told has gone.
	return code
}

func (p Process) meaning() strands.Operation {
	switch {
	case len(p.Argv) == 0:
		return strands.Recognise(p.Script)
	case len(p.Argv) == 3 && p.Argv[0] == "sh" && p.Argv[1] == "-c":
		return strands.Recognise(p.Argv[2])
	}
	return strands.Operation{}
}

// fileOp returns what a command does to a file, if it is one of Strands' file strings.
func (c *command) fileOp() (policy.FileOp, bool) {
	op, ok := map[strands.Kind]policy.FileOp{
		strands.Read: policy.FileRead, strands.Write: policy.FileWrite, strands.Remove: policy.FileDelete,
	}[c.meaning.Kind]
	return op, ok
}

// setsVariables reports whether a file string's programs may be other than they
// seem. The locale, which ssh sends unasked, does not count.
func (c *command) setsVariables() bool {
	for name := range c.env {
		if name != "LANG" && !strings.HasPrefix(name, "LC_") {
			return true
		}
	}
	return c.meaning.Exports
}

// decideFileString holds one of Strands' file strings to the editor's rules.
// The string itself is what then runs, so its output is the sandbox's own.
func (c *call) decideFileString(ctx context.Context, op policy.FileOp, cmd *command) error {
	file := cmd.meaning.Path
	if !strings.HasPrefix(file, "/") {
		dir := cmd.meaning.Dir
		if !path.IsAbs(dir) {
			dir = path.Join(cmp.Or(cmd.cwd, c.runner.Info.WorkingDir), dir)
		}
		// Not path.Join: after a symlink, .. is not the directory before it.
		file = path.Clean(dir) + "/" + file
	}
	if err := c.decideFile(op, file); err != nil {
		return err
	}
	found, err := c.runner.Locate(ctx, wire.Locate{Path: file, KeepLink: op == policy.FileDelete})
	if err == nil && found.Path != file {
		err = c.decideFile(op, found.Path)
	}
	if err == nil && op != policy.FileRead && found.Unwritable != "" {
		err = denial("outside_writable", found.Unwritable, string(op)+" "+file)
	}
	return err
}
