// Package wrap reads the programs that run other commands: wrappers, shells,
// and the programs whose constant output may be piped into one.
package wrap

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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

	// chdir and script list the flags whose value is the command's directory or
	// a shell script, and inert those with which no command is run.
	chdir, script, inert string
	// assigns is set if NAME=value words may come before the command.
	assigns bool
	// joins is set if the command's words are joined and given to a shell.
	joins bool
	// remote is set if the command runs on another machine or in a container.
	remote bool
	// transparent is set if the wrapper changes and prints nothing by itself.
	transparent bool
}

func wrappers() []Wrapper {
	return []Wrapper{
		{Command: "exec", Value: "-a", transparent: true},
		{Command: "nice", Value: "-n --adjustment", transparent: true},
		{Command: "timeout", Value: "-k -s --kill-after --signal", Operands: 1, transparent: true},
		{Command: "stdbuf", Value: "-i -o -e --input --output --error", transparent: true},
		{Command: "busybox", transparent: true},
		{Command: "nohup"},
		{Command: "setsid"},
		{Command: "time", Value: "-f -o --format --output"},
		{Command: "ionice", Value: "-c -n --class --classdata", inert: "-p -P -u"},
		{Command: "taskset", Operands: 1, inert: "-p --pid"},
		{Command: "chrt", Operands: 1, inert: "-p --pid"},
		{Command: "chroot", Value: "--userspec --groups", Operands: 1},
		{Command: "flock", Value: "-w -E --timeout --wait --conflict-exit-code", Operands: 1, script: "-c --command"},
		{Command: "watch", Value: "-n --interval", joins: true},
		{Command: "strace", Value: "-a -b -e -E -I -o -O -p -P -s -S -u -X"},
		{
			Command: "sudo", Value: "-u -g -h -p -C -R -T -U -r -t --user --group --host --prompt",
			chdir: "-D --chdir", inert: "-l --list -e --edit", assigns: true,
		},
		{Command: "doas", Value: "-u -C"},
		{Command: "su", Value: "-s -g -G --shell --group", Operands: 1, script: "-c --command"},
		{Command: "ssh", Value: SSHValueFlags, Operands: 1, inert: "-G -N -V", joins: true, remote: true},
		{Command: "docker exec", Value: "-e -u -w --env --env-file --user --workdir --detach-keys", Operands: 1, remote: true},
		{Command: "rtk"},
		{Command: "rtk proxy"},
		{Command: "uv run", Value: "-p --python --with --project --package --extra --group", chdir: "--directory"},
		{Command: "poetry run"},
		{Command: "bundle exec"},
		{Command: "direnv exec", Operands: 1},
		{Command: "npx", Value: "-p --package", script: "-c --call"},
	}
}

// SSHValueFlags lists the flags of ssh that take a value.
const SSHValueFlags = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w"

// Register adds this package's readers, and the operator's own wrappers.
func Register(t *program.Table, extra []Wrapper) error {
	for _, w := range slices.Concat(wrappers(), extra) {
		words := strings.Fields(w.Command)
		if len(words) == 0 || strings.ContainsAny(words[0], "/*") || w.Operands < 0 {
			return fmt.Errorf("wrapper %q: command must begin with a program's name, without a directory, and operands must not be negative", w.Command)
		}
		t.Add(words[0], w.reader(words[1:]))
	}
	t.Add("env", readEnv)
	t.Add("xargs", readXargs)
	t.Add("find", readFind)
	t.Add("sh bash dash ash zsh ksh mksh", readShell)
	registerOutput(t)
	t.AddForAll(markOpaque)
	return nil
}

func (w Wrapper) reader(subcommands []string) program.Reader {
	flags := program.Flags{Value: w.Value + " " + w.chdir + " " + w.script, Leading: true, Abbreviated: true}
	return func(c *program.Call, r *program.Report) {
		p := program.Parsed{Operands: c.Args[1:]}
		// Flags may come before and after each subcommand and operand.
		for i := 0; ; i++ {
			more := flags.Parse(p.Operands)
			p = program.Parsed{Options: append(p.Options, more.Options...), Operands: more.Operands}
			if i == len(subcommands)+w.Operands {
				break
			}
			if i < len(subcommands) && (len(p.Operands) == 0 || !p.Operands[0].Could(subcommands[i])) {
				return
			}
			if len(p.Operands) == 0 {
				break
			}
			p.Operands = p.Operands[1:]
		}
		if w.transparent {
			r.ReadOnly, r.Output = true, ""
		}
		if !p.Has(w.inert) {
			r.Runs = append(r.Runs, w.run(c, p))
		}
	}
}

func (w Wrapper) run(c *program.Call, p program.Parsed) program.Run {
	run := c.Command(p.Operands)
	if script, ok := p.Last(w.script); ok {
		run = c.Script(script.Value)
	} else if w.joins && len(p.Operands) > 0 {
		run = c.Script(program.Join(p.Operands, " "))
	} else if w.joins && w.remote {
		run = scriptOnStdin(c)
	} else if w.assigns {
		takeAssignments(&run)
	}
	if dir, ok := p.Last(w.chdir); ok {
		run.Dir = program.Resolve(c.Dir, dir.Value)
	}
	if w.remote {
		run.Remote, run.Dir, run.Env = true, program.Unknown, nil
	}
	return run
}

// takeAssignments moves leading NAME=value words into the environment.
func takeAssignments(run *program.Run) {
	env := make(map[string]word, len(run.Env))
	maps.Copy(env, run.Env)
	for len(run.Args) > 0 && run.Args[0].Has("=") {
		name, value, _ := run.Args[0].Cut("=")
		env[string(name)] = value
		run.Args = run.Args[1:]
	}
	run.Env = env
}
