package policy

import (
	"cmp"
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

// Spawn judges a program that is about to start, both as argv[0] names it and
// as its file does. What it would start on this machine is not followed, since
// that is judged as it starts.
//
// parents gives its ancestors, nearest first, up to the call's own shell. It is
// called at most once, and only when the verdict can hang on them. The
// directories in sc must have their symlinks resolved, as p.Cwd has.
func (s *Set) Spawn(sc Scope, p Process, parents func() []Process) Verdict {
	sc.SpawnCheck = true
	j := &spawning{set: s, scope: sc.facts(), site: s.site(sc), parents: parents}
	named := j.call(p)
	d, command := j.judge(named, true)
	if file := j.asFile(named, p); file != nil && (d.Allowed || d.Rule == rules.DefaultDeny) {
		if other, shown := j.judge(file, false); !other.Allowed {
			d, command = other, shown
		}
	}
	return verdict(d, command)
}

// A spawning is the judging of one process.
type spawning struct {
	set   *Set
	scope *fact.Scope
	site  *program.Site

	parents func() []Process // nil once it has been called
	above   []Process
	calls   []*program.Call // above, for the readers
}

func (j *spawning) ancestors() []*program.Call {
	if j.parents != nil {
		j.above, j.parents = j.parents(), nil
		for _, p := range j.above {
			c := j.call(p)
			if path.Base(p.Path) == "git" && !git.Named(c.Name()) { // a link to git
				c.Args[0] = "git"
			}
			j.calls = append(j.calls, c)
		}
	}
	return j.calls
}

func (j *spawning) call(p Process) *program.Call {
	args := make([]program.Word, max(1, len(p.Argv)))
	for i, arg := range p.Argv {
		args[i] = program.Literal(arg)
	}
	// A login shell's name begins with a dash.
	args[0] = cmp.Or(program.Word(strings.TrimPrefix(string(args[0]), "-")), program.Literal(p.Path))
	c := &program.Call{Site: j.site, Args: args, Dir: cmp.Or(program.Literal(p.Cwd), program.Unknown), Ancestors: j.ancestors}
	// Only git's reader needs the environment, and a map for each spawn is slow.
	if git.Named(c.Name()) || git.Named(program.Word(path.Base(p.Path))) {
		c.Env = make(map[string]program.Word, len(p.Env))
		for _, entry := range slices.Backward(p.Env) { // getenv finds the first
			name, value, _ := strings.Cut(entry, "=")
			c.Env[name] = program.Literal(value)
		}
	}
	return c
}

// asFile returns the call under its file's name, or nil if that would add nothing.
func (j *spawning) asFile(named *program.Call, p Process) *program.Call {
	name, file := named.Name(), program.Word(path.Base(p.Path))
	if p.Path == "" || program.Word(p.Path) == named.Args[0] || file == name && !j.set.readsPath {
		return nil
	}
	c := *named
	c.Args = slices.Clone(named.Args)
	c.Args[0] = program.Literal(p.Path)
	switch {
	case file == "git" && name.HasPrefix("git-"):
		c.Args = slices.Insert(c.Args, 1, name[len("git-"):])
	case file != name && program.Listed(multiCall, file):
		c.Args = slices.Insert(c.Args, 1, name)
	}
	return &c
}

// judge returns the decision on c and the command that it applies to. A policy
// permits programs by the names that people use, such as awk and not mawk, so
// under its other name a program needs a permit only for what it does to files.
func (j *spawning) judge(c *program.Call, needsPermit bool) (rules.Decision, string) {
	found := j.set.programs.Read(c)
	// No more will ever be known, and the script's reading has had its say.
	facts := slices.DeleteFunc(found.Facts, func(f fact.Fact) bool {
		_, unknown := f.(fact.UnknownWord)
		return unknown
	})
	spawn, _ := facts[0].(fact.Spawn)
	if j.set.readsParents {
		spawn.Parents = j.parentNames()
		facts[0] = spawn
	}
	d := j.set.rules.Decide(j.scope, facts...)
	if !d.Allowed && !spawn.ReadOnly && (git.Helps(c) || readonly.Helps(c)) {
		spawn.ReadOnly = true
		facts[0] = spawn
		d = j.set.rules.Decide(j.scope, facts...)
	}
	if d.Rule == rules.DefaultDeny && !needsPermit {
		d = j.set.rules.Decide(j.scope, facts[1:]...)
	}
	for _, run := range found.Runs {
		if !d.Allowed {
			break
		}
		if inner, command := j.unseen(c, run, needsPermit); !inner.Allowed {
			return inner, command
		}
	}
	return d, spawn.Command
}

// unseen judges a run that the kernel will not show: an applet, what a loader
// loads, or a command on another machine. Of the last only what a rule forbids
// counts, and what cannot be parsed may not be meant for a shell.
func (j *spawning) unseen(c *program.Call, run program.Run, needsPermit bool) (d rules.Decision, command string) {
	d.Allowed = true
	switch {
	case run.Remote:
		_, _ = shell.Read(j.site, j.set.programs, run, func(text string, facts []fact.Fact) bool {
			if found := j.set.rules.Decide(j.scope, facts...); !found.Allowed && found.Rule != rules.DefaultDeny {
				d, command = found, text
			}
			return d.Allowed
		})
	case program.Listed(inProcess, c.Name()):
		applet := *c
		applet.Args = run.Args
		for len(applet.Args) > 0 && program.Listed(inProcess, applet.Name()) {
			applet.Args = applet.Args[1:]
		}
		if len(applet.Args) > 0 {
			return j.judge(&applet, needsPermit)
		}
	}
	return d, command
}

// parentNames names each ancestor by argv[0] and by its file. The kernel shows
// a script as its interpreter, so the script is named too.
func (j *spawning) parentNames() []string {
	var names []string
	for i, c := range j.ancestors() {
		p := j.above[i]
		names = append(names, string(c.Name()))
		if len(p.Argv) > 0 {
			title, _, _ := strings.Cut(p.Argv[0], " ") // npm renames itself "npm run build"
			names = append(names, path.Base(title))
		}
		if p.Path != "" {
			names = append(names, path.Base(p.Path))
		}
		interprets := program.Listed(program.Shells, c.Name()) || c.Name() == "node" || c.Name().HasPrefix("python")
		if interprets && len(c.Args) > 1 && !c.Args[1].HasPrefix("-") {
			names = append(names, path.Base(string(c.Args[1])))
		}
	}
	return names
}
