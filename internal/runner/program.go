package runner

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// maxArgument is below the kernel's cap on one argument, 128 KiB.
const maxArgument = 100 << 10

// A program is a command ready for execve: its path, arguments, environment and directory.
type program struct {
	path, dir string
	argv, env []string
	// script and state are files to remove afterwards, or empty.
	script, state string
}

func (p program) remove() {
	for _, file := range []string{p.script, p.state} {
		if file != "" {
			_ = os.Remove(file)
		}
	}
}

func (s *sandbox) buildProgram(run *wire.Run, marker string) (p program, err error) {
	p = program{path: s.shell, dir: cmp.Or(run.Cwd, s.setup.WorkingDir)}
	env := s.env.with()
	if run.Terminal != nil {
		s.adaptToTerminal(env, run.Terminal)
	}
	for _, name := range run.Unset {
		delete(env, name)
	}
	env.set(run.Env...)
	env[markerVariable], env["PWD"] = marker, p.dir
	p.env = env.list()
	switch {
	case run.Shell:
		p.argv = s.shellArgs
	case len(run.Argv) > 0:
		var found bool
		if p.path, found = lookPath(run.Argv[0], env["PATH"], p.dir); !found {
			return p, cmp.Or(checkDir("cwd", p.dir), error(fault.New(fault.NotFound, "%s: no such program in the sandbox (PATH is %s)", run.Argv[0], env["PATH"])))
		}
		p.argv = run.Argv
		if run.ShellCode {
			p.argv, p.script, err = s.shellArgv(run.Argv[:1], run.Argv[2], marker)
		}
		// The gateway checked only the name, but this is a symlink to a program of another name. Start it
		// through a shell, so that the spawn check sees the real file.
		if name := filepath.Base(p.path); s.info.SpawnCheck && run.Argv[0] != "sh" && name != filepath.Base(realPath(p.path)) {
			p.path, p.argv = s.shell, slices.Concat(s.shellArgs, []string{"-c", `exec "$@"`, "sh"}, p.argv)
		}
	case run.Save:
		if p.state, err = s.createStateFile(marker); err == nil {
			p.argv, p.script, err = s.shellArgv(s.shellArgs, withStateSaving(run.Script, p.state), marker)
		}
	default:
		p.argv, p.script, err = s.shellArgv(s.shellArgs, run.Script, marker)
	}
	return p, err
}

// shellArgv has shell run script, from a file if it is too long for an argument.
func (s *sandbox) shellArgv(shell []string, script, marker string) (argv []string, file string, err error) {
	if len(script) <= maxArgument {
		if strings.HasPrefix(script, "-") || strings.HasPrefix(script, "+") {
			script = " " + script // The shell would take it for options.
		}
		return append(slices.Clip(shell), "-c", script), "", nil
	}
	if s.dir == "" {
		return nil, "", fault.New(fault.TooLarge, "a script of more than %d KiB needs a writable temp directory, and the sandbox has none", maxArgument>>10)
	}
	file = s.dir + "/" + marker + ".sh"
	if err := os.WriteFile(file, []byte(script), 0o600); err != nil {
		return nil, file, fault.New(fault.Unreachable, "nothing ran: the script could not be saved: %v", err)
	}
	return append(slices.Clip(shell), file), file, nil
}
