package wrap

import (
	"path"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

func readShell(c *program.Call, r *program.Report) {
	letters, operands := shellOptions(c.Args[1:])
	var run program.Run
	switch {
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
	if c.Name() == "bash" {
		run.Shell = "bash"
	}
	r.Opaque, r.ReadOnly, r.Output = !run.Script.Known(), true, ""
	r.Runs = append(r.Runs, run)
}

// shellOptions returns the letters of a shell's short options, and its operands.
func shellOptions(args []word) (letters string, operands []word) {
	for len(args) > 0 && (args[0].HasPrefix("-") || args[0].HasPrefix("+")) {
		arg, skip := string(args[0]), 1
		switch {
		case arg == "-" || arg == "--":
			return letters, args[1:]
		case arg == "--version" || arg == "--help":
			return "c", nil
		case arg == "--rcfile" || arg == "--init-file":
			skip++
		case !strings.HasPrefix(arg, "--"):
			letters += arg[1:]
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

// markOpaque marks what runs code that is not in the script: an interpreter, a
// build tool, or a program that is given by a path outside the system's own.
func markOpaque(c *program.Call, r *program.Report) {
	const runners = "source . python pypy node deno bun ruby perl php lua make npm npx pnpm yarn just"
	if program.Listed(runners, c.Name()) || program.Listed(runners, strings.TrimRight(string(c.Name()), "0123456789.")) {
		r.Opaque = true
	}
	if c.Args[0].Has("/") && !program.Listed("/bin /usr/bin /sbin /usr/sbin /usr/local/bin", path.Dir(string(c.Args[0]))) {
		r.Opaque = true
	}
}
