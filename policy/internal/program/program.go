// Package program has the types for analyzing one command. A [Reader] knows one
// program: it turns an argv into facts, and lists the commands that the program would
// run in turn. The argv may come from a script, or from the kernel as a process starts.
package program

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

// Sandbox holds the sandbox's directories and the policy settings that readers need.
type Sandbox struct {
	// The directories are clean, and empty where they are not known.
	Workspace, Home, TempDir string
	ProtectedBranches        []string
	AllowSecretFiles         []string
	// SpawnCheck is set when each program will be judged as it starts.
	SpawnCheck bool
	// GHGate is set when the gateway judges each request of gh on the wire.
	GHGate bool
	// GitGate lists the starts of the URLs whose pushes the gateway judges on the wire, or is [AnyRemote].
	GitGate string
	// Checkpoints is set when [Report.Discards] is wanted.
	Checkpoints bool
	// Files is nil where the file system cannot be seen.
	Files Files
}

// AnyRemote is the [Sandbox.GitGate] that stands for every URL.
const AnyRemote = "*"

// IsScratch reports whether the clean path p lies in the sandbox's own $TMPDIR.
func (s *Sandbox) IsScratch(p Word) bool { return p.Within(s.TempDir) && !p.Within(s.Workspace) }

// A Call is one command about to run. Readers do not change it.
type Call struct {
	Sandbox *Sandbox
	// Args is never empty: it begins with the program.
	Args []Word
	Dir  Word
	// Env holds the variables that the caller or the script exported.
	Env map[string]Word
	// PrefixedNames, if it is not nil, includes every name that [Call.PrefixedEnv] must yield.
	PrefixedNames map[string]bool
	Stdin         Word
	// Pipes maps the path of each process substitution to its content.
	Pipes map[Word]Word
	// Written returns what the script wrote to the file at a clean path. It may be nil.
	Written func(Word) (Word, bool)
	// Dash is set while the script is being read as the dash shell would run it.
	Dash bool
	// Parent is the command that runs this one, or nil.
	Parent *Call
	// Remote is set for a command that runs on another machine.
	Remote bool
	// WorktreeAdded is set once an earlier command has reported [Report.AddsWorktree].
	WorktreeAdded bool
	// RemotesChanged is set once an earlier command has reported [Report.ChangesRemotes].
	RemotesChanged bool
	// GHConfigUnset is set once the script may have taken GH_CONFIG_DIR out of the environment.
	GHConfigUnset bool
	// Rearranged is set once an earlier command has reported [Report.Rearranges].
	Rearranged bool
	// Made reports whether an earlier command that is sure to have run listed a path in [Report.Makes]. It may be nil.
	Made func(Word) bool
	// WantOutput is set when something reads [Report.Output].
	WantOutput bool
	// Ancestors is set, in place of Parent, for a process that the kernel is about
	// to start. It returns the parent processes, nearest first, and is slow.
	Ancestors func() []*Call
}

// FromKernel reports whether c is a process that is starting, as opposed to a command in a script.
func (c *Call) FromKernel() bool { return c.Ancestors != nil }

// Shells lists the programs that are shells.
const Shells = "sh bash rbash dash ash hush zsh ksh ksh93 mksh yash posh fish csh tcsh"

// Loaders lists the dynamic loaders, which run a program with no exec.
const Loaders = "ld.so ld-linux.so.2 ld-linux-x86-64.so.2 ld-linux-aarch64.so.1 ld-musl-x86_64.so.1 ld-musl-aarch64.so.1"

// Name is the program without its directory.
func (c *Call) Name() Word {
	return c.Args[0][strings.LastIndexByte(string(c.Args[0]), '/')+1:]
}

// Open returns what c would read from the file called name.
func (c *Call) Open(name Word) Word {
	if name == "-" || name == "/dev/stdin" || name == "/dev/fd/0" || name == "/proc/self/fd/0" {
		return c.Stdin
	}
	if text, ok := c.Pipes[name]; ok {
		return text
	}
	if c.Written != nil {
		if text, ok := c.Written(Resolve(c.Dir, name)); ok {
			return text
		}
	}
	return Unknown
}

// A Report is what the readers of a program found.
type Report struct {
	Facts []fact.Fact
	Runs  []Run
	// Subcommand, ReadOnly and Opaque go into the command's [fact.Spawn].
	Subcommand       string
	ReadOnly, Opaque bool
	// Discards is set if the command would throw away work in the workspace. It too goes into the [fact.Spawn].
	Discards bool
	// AddsWorktree is set if the command adds a work tree to a repository outside
	// $TMPDIR. A later git command in $TMPDIR could then move that repository's branches.
	AddsWorktree bool
	// ChangesRemotes is set if the command can change where a later git push goes.
	ChangesRemotes bool
	// Rearranges is set if the command can put an existing file under another path, or change
	// a repository's branches or HEAD. What [Files] says is then out of date for later commands.
	Rearranges bool
	// Makes lists the clean paths of the directories that the command creates.
	Makes []Word
	// Output is what the command prints, apart from what its Runs print.
	Output Word
}

// Add appends facts to the report.
func (r *Report) Add(facts ...fact.Fact) { r.Facts = append(r.Facts, facts...) }

// AddUnknown reports that the effect of c depends on a word that is not known.
func (r *Report) AddUnknown(c *Call) {
	r.Add(fact.UnknownWord{Program: c.Name().String(), Remote: c.Remote, ArgsKnown: Join(c.Args, " ").IsConstant()})
}

// A Run is a command or a script that a program starts. Make one with
// [Call.Command] or [Call.Script], then change what the program changes.
type Run struct {
	// Args is the command. For a script it is $0 and the parameters.
	Args []Word
	// Shell is "bash", "zsh", "fish" or "sh" for a script, and empty for a command.
	Shell  string
	Script Word
	Dir    Word
	Env    map[string]Word // shared: change it through Setenv
	Stdin  Word
	Remote bool
	// OnlyRemovals is set for a second reading of a command, with a pattern in place of
	// the files that it will be given. Only what it would remove is reported.
	OnlyRemovals bool
}

// Command returns a run of args that inherits everything from c.
func (c *Call) Command(args []Word) Run {
	return Run{Args: args, Dir: c.Dir, Env: c.Env, Stdin: c.Stdin, Remote: c.Remote}
}

// Script returns a run of text by sh that inherits everything from c.
func (c *Call) Script(text Word) Run {
	run := c.Command(nil)
	run.Shell, run.Script = "sh", text
	return run
}

// Setenv applies NAME=value assignments to this run alone.
func (r *Run) Setenv(assignments ...Word) {
	if len(assignments) == 0 {
		return
	}
	env := make(map[string]Word, len(r.Env)+len(assignments))
	maps.Copy(env, r.Env)
	for _, assignment := range assignments {
		name, value, _ := assignment.Cut("=")
		env[string(name)] = value
	}
	r.Env = env
}

// A Reader adds what it knows of a call to the report.
type Reader func(*Call, *Report)

// A Table finds the readers of a program. The zero value is empty. It is safe
// for concurrent use once it is filled.
type Table struct {
	byName   map[Word][]Reader
	byPrefix []prefixReader
	guesses  []Word
	always   []Reader
}

type prefixReader struct {
	prefix string
	read   Reader
}

// Add registers read for the programs in the space-separated list. A name that
// ends in "*" is a prefix. A program may have several readers, which run in order.
func (t *Table) Add(names string, read Reader) {
	if t.byName == nil {
		t.byName = map[Word][]Reader{}
	}
	for name := range strings.FieldsSeq(names) {
		if prefix, ok := strings.CutSuffix(name, "*"); ok {
			t.byPrefix = append(t.byPrefix, prefixReader{prefix, read})
		} else {
			t.byName[Word(name)] = append(t.byName[Word(name)], read)
		}
	}
}

// AddGuess makes the table try name for a command whose program is unknown, as in "$X push".
func (t *Table) AddGuess(name Word) { t.guesses = append(t.guesses, name) }

// AddForAll registers a reader that sees every call, after the program's own.
func (t *Table) AddForAll(read Reader) { t.always = append(t.always, read) }

// Read returns all that is known of c. The first fact is its [fact.Spawn].
func (t *Table) Read(c *Call) *Report {
	r := &Report{Facts: make([]fact.Fact, 1, 2), Output: Unknown}
	if name := c.Name(); name.IsConstant() {
		for _, read := range t.byName[name] {
			read(c, r)
		}
		for _, f := range t.byPrefix {
			if name.HasPrefix(f.prefix) {
				f.read(c, r)
			}
		}
	} else {
		t.guess(c, r)
	}
	for _, read := range t.always {
		read(c, r)
	}
	r.Facts[0] = spawn(c, r)
	return r
}

// guess handles a call whose program is unknown. It assumes the worst, and
// reads the arguments as those of each program given to AddGuess.
func (t *Table) guess(c *Call, r *Report) {
	r.Opaque = true
	for _, name := range t.guesses {
		if !c.Name().MayEqual(string(name)) {
			continue
		}
		as := *c
		as.Args = append([]Word{name}, c.Args[1:]...)
		for _, f := range t.Read(&as).Facts[1:] {
			if _, unknown := f.(fact.UnknownWord); !unknown {
				r.Add(f)
			}
		}
	}
	// It may also be a wrapper, or expand to nothing: $SUDO git push.
	for i, arg := range c.Args[1:] {
		name := Word(path.Base(string(arg)))
		if slices.Contains(t.guesses, name) || i == 0 && c.Args[0] == UnknownArgs && t.byName[name] != nil {
			r.Runs = append(r.Runs, c.Command(c.Args[i+1:]))
			return
		}
	}
}

func spawn(c *Call, r *Report) fact.Spawn {
	args := make([]string, len(c.Args), len(c.Args)+2)
	for i, arg := range c.Args {
		args[i] = arg.String()
	}
	padded := args[:len(args)+2]
	s := fact.Spawn{
		Program: c.Name().String(), ProgramPath: args[0], Subcommand: r.Subcommand,
		Command: strings.Join(args, " "), Args: args[1:], ArgCount: len(args) - 1, Arg1: padded[1], Arg2: padded[2],
		Cwd: c.Dir.String(), Remote: c.Remote, Opaque: r.Opaque, ReadOnly: r.ReadOnly, Discards: r.Discards,
	}
	for p := c.Parent; p != nil; p = p.Parent {
		s.Parents = append(s.Parents, p.Name().String())
	}
	return s
}

// Protects reports whether branch, a name without refs/heads/, is protected.
func (s *Sandbox) Protects(branch string) bool {
	return slices.ContainsFunc(s.ProtectedBranches, func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, branch)
	})
}

// MayProtect reports whether a name that begins with prefix and ends with
// suffix could be that of a protected branch.
func (s *Sandbox) MayProtect(prefix, suffix string) bool {
	return slices.ContainsFunc(s.ProtectedBranches, func(glob string) bool {
		i := strings.IndexAny(glob, `*?[{\`)
		if i < 0 {
			return strings.HasPrefix(glob, prefix) && strings.HasSuffix(glob[len(prefix):], suffix)
		}
		return strings.HasPrefix(glob[:i], prefix) || strings.HasPrefix(prefix, glob[:i])
	})
}
