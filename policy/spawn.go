package policy

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/git"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/readonly"
	"github.com/sandgate/sandgate/policy/internal/rules"
	"github.com/sandgate/sandgate/policy/internal/shell"
)

// A Process is a program that is about to start, or one that is running.
type Process struct {
	// Path is the file that is run, with symlinks resolved. It may be empty.
	Path string
	Argv []string
	Cwd  string
	// Env holds NAME=VALUE pairs.
	Env []string
}

// multiCall lists the programs that take their command from argv[0] and run it
// with no exec.
const multiCall = "busybox toybox"

// inProcess lists the programs that run the command in their arguments with no exec.
const inProcess = multiCall + " " + program.Loaders

// Spawn judges a program that is about to start, under both its argv[0] and its file's name. It
// does not follow the local programs that this one would start, since each is judged in turn.
//
// parents returns the ancestors, nearest first, up to the call's own shell. It
// is called at most once, and only if the verdict can depend on them. Symbolic
// links must be resolved in the directories of sc and in p.Cwd.
func (s *Set) Spawn(sc Scope, p Process, parents func() []Process) Verdict {
	sc.SpawnCheck = true
	sc.GHGate = sc.GHGate && slices.Contains(p.Env, "GH_CONFIG_DIR="+sc.GHConfigDir)
	sp := &spawnChecker{set: s, scope: sc.facts(), sandbox: s.sandbox(sc), parents: parents}
	named := sp.call(p)
	d, command := sp.judge(named, true)
	if file := sp.callByPath(named, p); file != nil && (d.Allowed || d.Rule == rules.DefaultDeny) {
		if other, shown := sp.judge(file, false); !other.Allowed {
			d, command = other, shown
		}
	}
	v := verdict(d, command)
	v.Discards = shorten(sp.discards)
	return v
}

// A spawnChecker holds the state of one call of [Set.Spawn].
type spawnChecker struct {
	set     *Set
	scope   *fact.Scope
	sandbox *program.Sandbox
	// discards is the first command judged that would throw away work.
	discards string

	parents   func() []Process // nil once it has been called
	processes []Process
	calls     []*program.Call // the same processes, in the form that readers take
}

func (sp *spawnChecker) ancestors() []*program.Call {
	if sp.parents != nil {
		sp.processes, sp.parents = sp.parents(), nil
		for _, p := range sp.processes {
			c := sp.call(p)
			if path.Base(p.Path) == "git" && !git.IsGit(c.Name()) { // a link to git
				c.Args[0] = "git"
			}
			sp.calls = append(sp.calls, c)
		}
	}
	return sp.calls
}

func (sp *spawnChecker) call(p Process) *program.Call {
	args := make([]program.Word, max(1, len(p.Argv)))
	for i, arg := range p.Argv {
		args[i] = program.Literal(arg)
	}
	// A login shell's name begins with a dash.
	args[0] = cmp.Or(program.Word(strings.TrimPrefix(string(args[0]), "-")), program.Literal(p.Path))
	c := &program.Call{Sandbox: sp.sandbox, Args: args, Dir: cmp.Or(program.Literal(p.Cwd), program.Unknown), Ancestors: sp.ancestors}
	// Only git's reader needs the environment, and a map for each spawn is slow.
	if git.IsGit(c.Name()) || git.IsGit(program.Word(path.Base(p.Path))) {
		c.Env = make(map[string]program.Word, len(p.Env))
		for _, entry := range slices.Backward(p.Env) { // getenv finds the first
			name, value, _ := strings.Cut(entry, "=")
			c.Env[name] = program.Literal(value)
		}
	}
	return c
}

// callByPath returns the call with the executable's path as argv[0], or nil if that changes nothing.
func (sp *spawnChecker) callByPath(named *program.Call, p Process) *program.Call {
	name, file := named.Name(), program.Word(path.Base(p.Path))
	if p.Path == "" || program.Word(p.Path) == named.Args[0] || file == name && !sp.set.readsPath {
		return nil
	}
	c := *named
	c.Args = slices.Clone(named.Args)
	c.Args[0] = program.Literal(p.Path)
	switch {
	case file == "git" && name.HasPrefix("git-"):
		c.Args = slices.Insert(c.Args, 1, name[len("git-"):])
	case file != name && program.InList(multiCall, file):
		c.Args = slices.Insert(c.Args, 1, name)
	}
	return &c
}

// judge returns the decision on c and the command that it applies to. needsPermit is
// false when c is named by its executable: policies permit the names that people type,
// such as awk, so the file behind it, mawk, needs a permit only for its file operations.
func (sp *spawnChecker) judge(c *program.Call, needsPermit bool) (rules.Decision, string) {
	found := sp.set.programs.Read(c)
	// Drop the unknown-word facts. The argv is final, and the script check has already ruled on them.
	facts := slices.DeleteFunc(found.Facts, func(f fact.Fact) bool {
		_, unknown := f.(fact.UnknownWord)
		return unknown
	})
	spawn, _ := facts[0].(fact.Spawn)
	if spawn.Discards {
		sp.discards = cmp.Or(sp.discards, spawn.Command)
	}
	if sp.set.readsParents {
		spawn.Parents = sp.parentNames()
		facts[0] = spawn
	}
	set := sp.set.rules
	if sp.sandbox.GHGate && c.Name() == "gh" || c.Name() == "sandgate-pr" {
		set = set.BehindAPIGate()
	}
	d := set.Decide(sp.scope, facts...)
	if !d.Allowed && !spawn.ReadOnly && (git.IsReadHelper(c) || readonly.IsReadHelper(c)) {
		spawn.ReadOnly = true
		facts[0] = spawn
		d = set.Decide(sp.scope, facts...)
	}
	if d.Rule == rules.DefaultDeny && !needsPermit {
		d = set.Decide(sp.scope, facts[1:]...)
	}
	for _, run := range found.Runs {
		if !d.Allowed {
			break
		}
		if inner, command := sp.judgeHidden(c, run, needsPermit); !inner.Allowed {
			return inner, command
		}
	}
	return d, spawn.Command
}

// judgeHidden judges a command that starts without a local exec: a busybox applet, a
// program run by the dynamic loader, or a remote command. A remote command is denied
// only by a forbid rule. Its parse errors are ignored, since it may not be shell code.
// The same goes for the removal of a tree by find, whose commands each see only some files.
func (sp *spawnChecker) judgeHidden(c *program.Call, run program.Run, needsPermit bool) (d rules.Decision, command string) {
	d.Allowed = true
	switch {
	case run.Remote || run.OnlyRemovals:
		_, _ = shell.Read(context.Background(), sp.sandbox, sp.set.programs, run, func(text string, facts []fact.Fact) bool {
			if found := sp.set.rules.Decide(sp.scope, facts...); !found.Allowed && found.Rule != rules.DefaultDeny {
				d, command = found, text
			}
			return d.Allowed
		})
	case program.InList(inProcess, c.Name()):
		applet := *c
		applet.Args = run.Args
		for len(applet.Args) > 0 && program.InList(inProcess, applet.Name()) {
			applet.Args = applet.Args[1:]
		}
		if len(applet.Args) > 0 {
			return sp.judge(&applet, needsPermit)
		}
	}
	return d, command
}

// parentNames names each ancestor by argv[0] and by its file. The kernel shows
// a script as its interpreter, so the script is named too.
func (sp *spawnChecker) parentNames() []string {
	var names []string
	for i, c := range sp.ancestors() {
		p := sp.processes[i]
		names = append(names, string(c.Name()))
		if len(p.Argv) > 0 {
			title, _, _ := strings.Cut(p.Argv[0], " ") // npm renames itself "npm run build"
			names = append(names, path.Base(title))
		}
		if p.Path != "" {
			names = append(names, path.Base(p.Path))
		}
		interprets := program.InList(program.Shells, c.Name()) || c.Name() == "node" || c.Name().HasPrefix("python")
		if interprets && len(c.Args) > 1 && !c.Args[1].HasPrefix("-") {
			names = append(names, path.Base(string(c.Args[1])))
		}
	}
	return names
}
