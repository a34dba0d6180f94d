package wrap

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

func readShell(c *program.Call, r *program.Report) {
	letters, operands := shellOptions(c.Args[1:])
	var run program.Run
	switch {
	case strings.Contains(letters, "n") && !strings.Contains(letters, "i"): // it only checks the syntax
		r.ReadOnly = true
		return
	case strings.Contains(letters, "c"):
		if len(operands) == 0 {
			return
		}
		run = c.Script(operands[0])
		run.Args = operands[1:]
	case strings.Contains(letters, "s") || len(operands) == 0:
		run = scriptOnStdin(c)
		run.Args = append([]word{c.Args[0]}, operands...)
	default:
		run = c.Script(c.Open(operands[0]))
		run.Args = operands
	}
	run.Shell = dialect(c.Name())
	r.Opaque, r.ReadOnly, r.Output = !run.Script.Known() && !c.FromKernel(), true, ""
	r.Runs = append(r.Runs, run)
	// Given both -c and -s, dash and ash run their stdin after the command.
	if run.Shell == "sh" && strings.Contains(letters, "c") && strings.Contains(letters, "s") {
		then := scriptOnStdin(c)
		then.Shell, then.Args = run.Shell, run.Args
		r.Opaque = r.Opaque || !then.Script.Known() && !c.FromKernel()
		r.Runs = append(r.Runs, then)
	}
}

func dialect(shell word) string {
	switch shell {
	case "bash", "zsh", "fish":
		return string(shell)
	case "csh", "tcsh":
		return "fish" // like fish, these are only parsed approximately
	}
	return "sh"
}

// readWrittenScript follows a file that the script wrote and now runs by its
// path, and a shell that is named by a variable, as in $SHELL -c.
func readWrittenScript(c *program.Call, r *program.Report) {
	if !c.Name().Known() && len(c.Args) > 2 && program.InList("-c -lc -ic -ec", c.Args[1]) {
		// The program could be Python too, so only text that starts with a known command counts.
		if first, _, _ := c.Args[2].Cut(" "); program.InList("git gh glab cd rm", first) {
			r.Runs = append(r.Runs, c.Script(c.Args[2]))
		}
	}
	if c.Written == nil || !c.Args[0].Has("/") {
		return
	}
	text, ok := c.Written(program.Resolve(c.Dir, c.Args[0]))
	if !ok || text.Has("\x00") {
		return
	}
	run := c.Script(text)
	run.Args = c.Args
	if line, _, _ := text.Cut("\n"); line.HasPrefix("#!") {
		fields := strings.Fields(string(line[2:]))
		i := slices.IndexFunc(fields, func(field string) bool { return program.InList(program.Shells, path.Base(field)) })
		if i < 0 {
			return
		}
		run.Shell = dialect(word(path.Base(fields[i])))
	}
	r.Runs = append(r.Runs, run)
}

func readSu(c *program.Call, r *program.Report) {
	const script = "-c --command --session-command"
	p := program.Flags{Value: "-s -g -G -u -w --shell --group --supp-group --user --whitelist-environment " + script, Abbreviated: true}.Parse(c.Args[1:])
	rest := slices.DeleteFunc(slices.Clone(p.Operands), func(w word) bool { return w == "-" })
	if o, ok := p.Last(script); ok && !p.Has("-u --user") {
		r.Runs = append(r.Runs, c.Script(o.Value))
	} else if p.Has("-u --user") {
		r.Runs = append(r.Runs, c.Command(program.Flags{Value: "-u -g -G --user --group", StopAtOperand: true}.Parse(c.Args[1:]).Operands))
	} else { // what follows the user goes to the shell
		r.Runs = append(r.Runs, c.Command(append([]word{"sh"}, rest[min(1, len(rest)):]...)))
	}
}

// readSendKeys follows the text that tmux send-keys types. The pane may not be
// running a shell, so text that does not parse is ignored.
func readSendKeys(c *program.Call, r *program.Report) {
	flags := program.Flags{Value: "-L -S -f -t -N", StopAtOperand: true}
	args := flags.Parse(c.Args[1:]).Operands
	if len(args) == 0 || !program.InList("send-keys send", args[0]) {
		return
	}
	var typed strings.Builder
	for _, key := range flags.Parse(args[1:]).Operands {
		if program.InList("Enter C-m C-j C-c", key) {
			key = "\n"
		} else if key == "Space" {
			key = " "
		}
		typed.WriteString(string(key))
	}
	if _, err := syntax.NewParser().Parse(strings.NewReader(typed.String()), ""); err == nil {
		r.Runs = append(r.Runs, c.Script(word(typed.String())))
	}
}

// shellOptions returns the letters of a shell's short options, and its operands.
func shellOptions(args []word) (letters string, operands []word) {
	for len(args) > 0 && len(letters) < maxInput && (args[0].HasPrefix("-") || args[0].HasPrefix("+")) {
		arg, skip := string(args[0]), 1
		switch {
		case arg == "-" || arg == "--":
			return letters, args[1:]
		case arg == "--version" || arg == "--help":
			return "c", nil
		case arg == "--command":
			letters += "c"
		case arg == "--rcfile" || arg == "--init-file":
			skip++
		case !strings.HasPrefix(arg, "--"):
			if arg[0] == '-' {
				letters += arg[1:]
			} else if strings.Contains(arg, "n") {
				letters = strings.ReplaceAll(letters, "n", "")
			}
			skip += strings.Count(arg, "o") + strings.Count(arg, "O")
		}
		args = args[min(skip, len(args)):]
	}
	return letters, args
}

func scriptOnStdin(c *program.Call) program.Run {
	run := c.Script(c.Stdin)
	run.Stdin = program.Unknown
	return run
}

// markOpaque marks a command that runs code the policy cannot see: an interpreter, a build
// tool, or a program named by a path outside the system directories. A starting process often
// has a full path in argv[0], so for it only a path in the workspace or in $TMPDIR counts.
func markOpaque(c *program.Call, r *program.Report) {
	const runners = "source . python pypy node deno bun ruby perl php lua make npm npx pnpm yarn just"
	if program.InList(runners, c.Name()) || program.InList(runners, strings.TrimRight(string(c.Name()), "0123456789.")) {
		r.Opaque = true
	}
	if !c.Args[0].Has("/") || program.InList("/bin /usr/bin /sbin /usr/sbin /usr/local/bin", path.Dir(string(c.Args[0]))) {
		return
	}
	file := program.Resolve(c.Dir, c.Args[0])
	r.Opaque = r.Opaque || !c.FromKernel() || file.Within(c.Sandbox.Workspace) || file.Within(c.Sandbox.TempDir)
}
