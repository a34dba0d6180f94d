// Package wrap reads the programs that run other commands: wrappers, shells,
// and the programs whose constant output may be piped into one.
package wrap

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

// A Wrapper is a program that runs the command in its arguments. Lists are
// space-separated.
type Wrapper struct {
	// Command is the program and any subcommands.
	Command string
	// Value lists the flags that take a value.
	Value string
	// Operands counts the arguments between the flags and the command.
	Operands int

	// These list the flags whose value is the command's directory, a shell
	// script, a NAME=value for its environment, or its first word.
	chdir, script, env, entrypoint string
	// noRun lists the flags that stop the command from running, shell those that
	// pass its words to a shell, and direct those that turn joinArgs off.
	noRun, shell, direct string
	// assigns is set if NAME=value words may come before the command.
	assigns bool
	// joinArgs is set if the command's words are joined and given to a shell, and
	// joinSingle if that happens only to a command of one word.
	joinArgs, joinSingle bool
	// afterDashes is set if the command follows "--", where there is one.
	afterDashes bool
	// login is set if, given no command, it starts a shell on its input.
	login bool
	// remote is set if the command runs on another machine or in a container.
	remote bool
	// transparent is set if the wrapper changes and prints nothing by itself.
	transparent bool
}

// builtin returns the table of wrappers, which is built once.
var builtin = sync.OnceValue(wrappers)

// IsLocal reports whether name is a built-in wrapper that takes no subcommand, and runs its command on this machine.
func IsLocal(name word) bool {
	return slices.ContainsFunc(builtin(), func(w Wrapper) bool {
		return !w.remote && !strings.Contains(w.Command, " ") && strings.Contains(","+w.Command+",", ","+string(name)+",")
	})
}

// Register adds this package's readers, and the operator's own wrappers.
func Register(t *program.Table, extra []Wrapper) error {
	for _, w := range slices.Concat(builtin(), extra) {
		words := strings.Fields(w.Command)
		if len(words) == 0 || strings.ContainsAny(words[0], "/*") || w.Operands < 0 {
			return fmt.Errorf("wrapper %q: command must begin with a program's name, without a directory, and operands must not be negative", w.Command)
		}
		t.Add(strings.ReplaceAll(words[0], ",", " "), w.reader(words[1:]))
	}
	t.Add("env", readEnv)
	t.Add("xargs", readXargs)
	t.Add("parallel env_parallel sem", readParallel)
	t.Add("find", readFind)
	t.Add("fd fdfind", readFd)
	t.Add("su runuser", readSu)
	t.Add("tmux", readSendKeys)
	t.Add(program.Shells, readShell)
	registerOutput(t)
	t.AddForAll(markOpaque)
	t.AddForAll(readWrittenScript)
	return nil
}

func (w Wrapper) reader(subcommands []string) program.Reader {
	flags := program.Flags{Value: strings.Join([]string{w.Value, w.chdir, w.script, w.env, w.entrypoint}, " "), StopAtOperand: true, Abbreviated: true}
	return func(c *program.Call, r *program.Report) {
		args := c.Args[1:]
		var command []word
		if i := slices.Index(args, "--"); w.afterDashes && i >= 0 {
			args, command = args[:i], args[i+1:]
		}
		p := program.Parsed{Operands: args}
		// Flags may come before and after each subcommand and operand.
		for i := 0; ; i++ {
			more := flags.Parse(p.Operands)
			p = program.Parsed{Options: append(p.Options, more.Options...), Operands: more.Operands}
			if i == len(subcommands)+w.Operands {
				break
			}
			if i < len(subcommands) && (len(p.Operands) == 0 || !slices.ContainsFunc(strings.Split(subcommands[i], ","), p.Operands[0].MayEqual)) {
				return
			}
			if len(p.Operands) == 0 {
				break
			}
			p.Operands = p.Operands[1:]
		}
		if command != nil {
			p.Operands = command
		}
		if w.transparent {
			r.ReadOnly, r.Output = true, ""
		}
		if !p.Has(w.noRun) {
			r.Runs = append(r.Runs, w.run(c, p))
		}
	}
}

func (w Wrapper) run(c *program.Call, p program.Parsed) program.Run {
	run := c.Command(p.Operands)
	if entry, ok := p.Last(w.entrypoint); ok {
		run.Args = append([]word{entry.Value}, run.Args...)
	}
	script, hasScript := p.Last(w.script)
	switch {
	case hasScript:
		run = c.Script(script.Value)
	case len(run.Args) == 0 && w.login:
		run = scriptOnStdin(c)
	case w.joinArgs && !p.Has(w.direct) || p.Has(w.shell) || w.joinSingle && len(run.Args) == 1:
		run = c.Script(program.Join(run.Args, " "))
	case w.assigns:
		takeAssignments(&run)
	}
	if dir, ok := p.Last(w.chdir); ok {
		run.Dir = program.Resolve(c.Dir, dir.Value)
	}
	if w.remote {
		run.Remote, run.Dir, run.Env = true, program.Unknown, nil
	}
	run.Setenv(slices.DeleteFunc(p.Values(w.env), func(value word) bool { return !value.Has("=") })...)
	return run
}

// takeAssignments moves leading NAME=value words into the environment.
func takeAssignments(run *program.Run) {
	n := 0
	for n < len(run.Args) && run.Args[n].Has("=") {
		n++
	}
	run.Setenv(run.Args[:n]...)
	run.Args = run.Args[n:]
}
