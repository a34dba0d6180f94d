// Package policy decides whether a script or a file operation may go ahead.
//
// Scripts and commands are parsed into facts, such as "pushes to main", and Cedar rules
// decide on the facts. Whatever no rule permits is denied, as is a script that cannot
// be parsed or on which a rule fails to evaluate. docs/policy.md lists the facts.
package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/files"
	"github.com/sandgate/sandgate/policy/internal/forge"
	"github.com/sandgate/sandgate/policy/internal/git"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/readonly"
	"github.com/sandgate/sandgate/policy/internal/rules"
	"github.com/sandgate/sandgate/policy/internal/sshopt"
	"github.com/sandgate/sandgate/policy/internal/wrap"
)

// A Source is the text of a Cedar file, and the name that messages give it.
type Source struct{ Name, Text string }

// A Wrapper describes a program that runs the command in its arguments.
type Wrapper struct {
	// Command is the program and any subcommands, such as "mytool run".
	Command string
	// ValueFlags are the flags that take a value, with their dashes.
	ValueFlags []string
	// Operands counts the arguments between the flags and the command.
	Operands int
}

// Config is all that a [Set] is made from. It is plain data.
type Config struct {
	// Sources are in order of precedence: of several rules that forbid a
	// command, the first is reported. A repeated source counts once.
	Sources []Source
	// ProtectedBranches are globs of branch names. Nil means main and master.
	ProtectedBranches []string
	// DisableRules are the ids of rules to leave out. An id that the sources
	// lack is no error, since one list serves both states of the lock.
	DisableRules []string
	// AllowSecretFiles are globs of paths that do not count as secret. A
	// relative one matches at any depth.
	AllowSecretFiles []string
	Wrappers         []Wrapper
	// Ask are the ids of rules that a person may lift for one act: see [Set.Decide]. A script
	// or a program passes them with a push to a gate, since [Set.Push] can hold that for its commits.
	Ask []string
}

// A Set is a compiled policy. It is immutable, safe for concurrent use, and does no I/O
// of its own: what it needs to know about files, it asks of [Scope.Files].
type Set struct {
	rules     *rules.Set
	programs  *program.Table
	protected []string
	secrets   []string
	// ask is Config.Ask.
	ask []string
	// These record whether any rule reads the parents or program_path attribute of a spawn.
	readsParents, readsPath bool
}

// Compile checks c and prepares it for use. An error in a rule names its source and line.
func Compile(c Config) (*Set, error) {
	s := &Set{rules: rules.New(), protected: []string{"main", "master"}, secrets: slices.Clone(c.AllowSecretFiles)}
	if c.ProtectedBranches != nil {
		s.protected = nil
	}
	for _, branch := range c.ProtectedBranches {
		s.protected = append(s.protected, strings.TrimPrefix(branch, "refs/heads/"))
	}
	if err := cmp.Or(checkGlobs("protected_branches", s.protected), checkGlobs("allow_secret_files", s.secrets)); err != nil {
		return nil, err
	}
	for i, source := range c.Sources {
		if slices.Contains(c.Sources[:i], source) {
			continue
		}
		if err := s.rules.Load(source.Name, source.Text, c.DisableRules); err != nil {
			return nil, err
		}
	}
	s.ask = slices.Clone(c.Ask)
	s.rules.LeaveToGate(c.Ask)
	s.readsParents, s.readsPath = s.rules.Reads("parents"), s.rules.Reads("program_path")
	var err error
	if s.programs, err = programs(c.Wrappers); err != nil {
		return nil, err
	}
	return s, nil
}

func checkGlobs(setting string, globs []string) error {
	for _, glob := range globs {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("%s: %q is not a valid glob", setting, glob)
		}
	}
	return nil
}

// Rules returns the ids that the sources define, in order, disabled ones included.
func (s *Set) Rules() []string {
	var ids []string
	for _, r := range s.rules.Rules {
		if !slices.Contains(ids, r.ID) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// ForbidRules returns those of [Set.Rules] that forbid.
func (s *Set) ForbidRules() []string {
	var ids []string
	for _, r := range s.rules.Rules {
		if r.Forbids && r.ID != rules.DefaultDeny && !slices.Contains(ids, r.ID) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// Describe tells a model what is denied, in a few lines. It is made of the
// rules' @summary annotations.
func (s *Set) Describe() string {
	var denied, asked, allowed, lines []string
	for _, r := range s.rules.Rules {
		switch {
		case r.Disabled:
		case !r.Forbids:
			allowed = append(allowed, r.Summary)
		case slices.Contains(s.ask, r.ID):
			asked = append(asked, cmp.Or(r.Summary, "what the rule "+r.ID+" forbids"))
		case r.Summary != "":
			denied = append(denied, r.Summary)
		}
	}
	if len(allowed) == 0 {
		return "The policy allows nothing."
	}
	if !slices.Contains(allowed, "") {
		lines = append(lines, "The policy allows only: "+strings.Join(allowed, "; ")+".")
	}
	if len(denied) > 0 {
		lines = append(lines, "The policy denies: "+strings.Join(denied, "; ")+".")
	}
	if len(asked) > 0 {
		lines = append(lines, "These need an operator's approval, which the call asks for and waits for: "+strings.Join(asked, "; ")+
			". If the answer is pending, retry the same command later.")
	}
	if len(s.protected) > 0 {
		lines = append(lines, "Protected branches: "+strings.Join(s.protected, ", ")+".")
	}
	return strings.Join(append(lines, "If one command in a script is denied, none of the script runs."), "\n")
}

// programs gathers the readers of every program that the policy understands.
func programs(extra []Wrapper) (*program.Table, error) {
	wrappers := make([]wrap.Wrapper, len(extra))
	for i, w := range extra {
		wrappers[i] = wrap.Wrapper{Command: w.Command, Value: strings.Join(w.ValueFlags, " "), Operands: w.Operands}
	}
	t := new(program.Table)
	if err := wrap.Register(t, wrappers); err != nil {
		return nil, err
	}
	git.Register(t)
	forge.Register(t)
	files.Register(t)
	sshopt.Register(t)
	readonly.Register(t)
	return t, nil
}

// Scope identifies the client and the sandbox of a request.
type Scope struct {
	Client, Sandbox, Tool string
	Locked                bool
	// Workspace, Home and TempDir are directories in the sandbox, or empty where
	// they are not known. TempDir is the sandbox's private $TMPDIR.
	Workspace, Home, TempDir string
	// SpawnCheck is set when each program will be judged again as it starts.
	SpawnCheck bool
	// GHGate is set when gh sends its requests to a gate that judges them with [Set.API].
	GHGate bool
	// GHConfigDir is the GH_CONFIG_DIR that leads gh to that gate. [Set.Spawn] needs it to go by GHGate.
	GHConfigDir string
	// GitGate lists, with spaces between them, the starts of the URLs for which git talks to a gate that judges
	// pushes with [Set.Push]. For [Set.Spawn] they are as git has rewritten them. It may also be [AnyRemote].
	GitGate string
	// Checkpoints asks for [Verdict.Discards].
	Checkpoints bool `json:",omitempty"`
	// Files may be nil. A command that is allowed only where a file or a branch is new is then denied.
	Files Files `json:"-"`
}

// AnyRemote, as [Scope.GitGate], supposes that every remote but a path leads to the gate. It is for trying a policy out.
const AnyRemote = program.AnyRemote

// Files answers questions about the sandbox's file system. It is asked only about the few
// commands that are harmless where a file or a branch is new. Paths are absolute, and may hold "..".
type Files interface {
	// Missing reports whether it is certain that nothing is at path, not even a symbolic link.
	Missing(path string) bool
	// Peek returns the start of a regular file, or the first few names in a directory, each
	// followed by a newline. ok is false if path cannot be read.
	Peek(path string) (text string, ok bool)
}

func (sc Scope) facts() *fact.Scope {
	return &fact.Scope{Client: sc.Client, Sandbox: sc.Sandbox, Tool: sc.Tool, Locked: sc.Locked, SpawnCheck: sc.SpawnCheck}
}

func (s *Set) sandbox(sc Scope) *program.Sandbox {
	clean := func(dir string) string {
		if dir == "" {
			return ""
		}
		return path.Clean(dir)
	}
	return &program.Sandbox{
		// A placeholder for an unknown home directory lets the guardrails still protect ~.
		Workspace: clean(sc.Workspace), Home: clean(cmp.Or(sc.Home, "/home/~")), TempDir: clean(sc.TempDir),
		ProtectedBranches: s.protected, AllowSecretFiles: s.secrets, SpawnCheck: sc.SpawnCheck,
		GHGate: sc.GHGate, GitGate: sc.GitGate, Files: sc.Files, Checkpoints: sc.Checkpoints,
	}
}

// A Verdict is the answer to one request.
type Verdict struct {
	Allowed bool
	// Rule is the id of the rule that decided, Reason says why and what to do
	// instead, and Command shows the part of the request that it applied to.
	Rule, Reason, Command string
	// NeedsStdin is set, and Allowed is not, when nothing so far is denied but
	// the script runs its pending stdin as shell code. Read that and ask again.
	NeedsStdin bool
	// Discards shows the first command that would throw away work in the workspace, such
	// as git reset --hard. It is empty unless [Scope.Checkpoints] is set.
	Discards string `json:",omitempty"`
}

func verdict(d rules.Decision, command string) Verdict {
	return Verdict{Allowed: d.Allowed, Rule: d.Rule, Reason: d.Reason, Command: shorten(command)}
}

func shorten(command string) string {
	const limit = 300
	if len(command) > limit {
		return strings.ToValidUTF8(command[:limit], "") + "…"
	}
	return command
}
