// Package fact defines the facts that rules are written about. A fact describes an effect, such
// as a push to a branch, so the same rules apply to a script, a process and an HTTP request.
//
// Each fact is a Cedar action, and each tagged field an attribute of its
// context. A field is a string, a bool, an int or a []string.
package fact

// A Fact is a value of one of the types that [Vocabulary] lists.
type Fact interface{ fact() }

type isFact struct{}

func (isFact) fact() {}

// An Action is one row of the vocabulary.
type Action struct {
	Name string
	Fact Fact
	// NeedsPermit is set for actions that are denied unless a rule permits them.
	// The others add detail to such an action, and can only be forbidden.
	NeedsPermit bool
}

// Vocabulary lists every action.
func Vocabulary() []Action {
	return []Action{
		{"tool:call", ToolCall{}, false},
		{"shell:spawn", Spawn{}, true},
		{"shell:unknown_word", UnknownWord{}, false},
		{"shell:fork_bomb", ForkBomb{}, false},
		{"file:read", FileRead{}, true},
		{"file:write", FileWrite{}, true},
		{"file:delete", FileDelete{}, true},
		{"file:chmod", Chmod{}, false},
		{"port:connect", PortConnect{}, true},
		{"ssh:option", SSHOption{}, false},
		{"git:push", Push{}, false},
		{"git:merge", Merge{}, false},
		{"git:rebase", Rebase{}, false},
		{"git:move_ref", MoveRef{}, false},
		{"forge:request", ForgeRequest{}, false},
		{"forge:merge", ForgeMerge{}, false},
		{"forge:move_ref", ForgeMoveRef{}, false},
	}
}

// Scope holds the attributes that every action has.
type Scope struct {
	Client  string `cedar:"client"`
	Sandbox string `cedar:"sandbox"`
	Tool    string `cedar:"tool"`
	Locked  bool   `cedar:"locked"`
	// SpawnCheck is set when each program will be judged again as it starts.
	SpawnCheck bool `cedar:"spawn_check"`
}

// ToolCall is reported once for every call of a tool.
type ToolCall struct{ isFact }

// Spawn is one command: a program or a shell builtin. In its strings, "…"
// stands for each part that is not known.
type Spawn struct {
	isFact
	// Program is the last element of ProgramPath, which is as it was written.
	Program     string   `cedar:"program"`
	ProgramPath string   `cedar:"program_path"`
	Subcommand  string   `cedar:"subcommand"`
	Command     string   `cedar:"command"`
	Args        []string `cedar:"args"`
	ArgCount    int      `cedar:"arg_count"`
	Arg1        string   `cedar:"arg1"`
	Arg2        string   `cedar:"arg2"`
	Cwd         string   `cedar:"cwd"`
	// Discards is set if the command would throw away work. It is for checkpoints, and rules do not see it.
	Discards bool
	// Parents are the programs that this one is run through.
	Parents []string `cedar:"parents"`
	// Remote is set for a command that runs on another machine, as through ssh.
	Remote bool `cedar:"remote"`
	// Opaque is set when the command runs code that could not be read.
	Opaque bool `cedar:"opaque"`
	// ReadOnly is set when the command is known to change nothing by itself.
	ReadOnly bool `cedar:"read_only"`
}

// UnknownWord is a git or forge command whose effect depends on a word that is not known until it runs.
type UnknownWord struct {
	isFact
	Program string `cedar:"program"`
	Remote  bool   `cedar:"remote"`
	// ArgsKnown is set when the unknown word is in a file, a stream or a setting.
	// Checking the arguments again when the program starts will then not reveal it.
	ArgsKnown bool `cedar:"args_known"`
}

// ForkBomb is a function that starts copies of itself unconditionally.
type ForkBomb struct{ isFact }

// File describes the path of a file operation.
type File struct {
	// Path is absolute and clean, as far as it is known.
	Path        string `cedar:"path"`
	Name        string `cedar:"name"`
	Known       bool   `cedar:"known"`
	InWorkspace bool   `cedar:"in_workspace"`
	InTemp      bool   `cedar:"in_temp"`
	// Scratch is set inside the sandbox's private $TMPDIR, but not for the shared /tmp.
	Scratch bool `cedar:"scratch"`
	// Secret is set for .env files, *.pem and private keys that
	// allow_secret_files does not list.
	Secret bool `cedar:"secret"`
	// NewSecret is set when a key tool, or a copy of a template, writes a secret file that does not exist yet.
	NewSecret   bool `cedar:"new_secret"`
	BlockDevice bool `cedar:"block_device"`
	// Vital is set for the root, a system directory, the home directory, its directories of
	// keys, the workspace's parents and its .git, and for a glob that matches everything in one of them.
	Vital bool `cedar:"vital"`
}

// FileRead is a read by a tool or a redirection.
type FileRead struct {
	isFact
	File
}

// FileWrite is a write by a tool, a redirection or a program that is known.
type FileWrite struct {
	isFact
	File
}

// FileDelete is a removal.
type FileDelete struct {
	isFact
	File
	Recursive bool `cedar:"recursive"`
}

// Chmod is a change of mode.
type Chmod struct {
	isFact
	Mode      string `cedar:"mode"`
	OpenToAll bool   `cedar:"open_to_all"`
	// Scratch is set when every file is inside the sandbox's own $TMPDIR.
	Scratch bool `cedar:"scratch"`
}

// PortConnect is a client's forwarded connection to the sandbox's loopback.
type PortConnect struct {
	isFact
	Port int `cedar:"port"`
}

// SSHOption is one option that reaches an SSH client.
type SSHOption struct {
	isFact
	// Name is in lower case.
	Name        string `cedar:"name"`
	RunsCommand bool   `cedar:"runs_command"`
}

// Ref is the ref that a git operation is aimed at.
type Ref struct {
	// Name is the full name, such as refs/heads/main, if that can be determined. It
	// is empty if the command names no ref.
	Name      string `cedar:"ref"`
	Protected bool   `cedar:"protected"`
	// Scratch is set for work that stays inside the sandbox's private $TMPDIR. When a process is
	// checked as it starts, it is also set for local work in any repository outside the workspace.
	Scratch bool `cedar:"scratch"`
}

// Push is the update of one remote ref. A push of several is several facts.
type Push struct {
	isFact
	Ref
	Repository string `cedar:"repository"`
	// Bare is set when git's configuration or HEAD picks the destination.
	Bare   bool `cedar:"bare"`
	Tag    bool `cedar:"tag"`
	Delete bool `cedar:"delete"`
	Force  bool `cedar:"force"`
	// Gated is set at the git gate, and before it for a push that cannot land without passing it.
	Gated bool `cedar:"gated"`
	// Foreign is set at the git gate for a branch that the sandbox neither owns nor creates.
	Foreign bool `cedar:"foreign"`
}

// Merge is a local merge of Ref.
type Merge struct {
	isFact
	Ref
}

// Rebase is a local rebase onto Ref.
type Rebase struct {
	isFact
	Ref
}

// MoveRef sets, renames or deletes the local Ref without a commit on it.
type MoveRef struct {
	isFact
	Ref
}

// ForgeRequest is one call of a forge's API.
type ForgeRequest struct {
	isFact
	Method string `cedar:"method"`
	// Route is the normalised path, such as repos/acme/app/pulls/3/merge.
	Route     string   `cedar:"route"`
	Mutations []string `cedar:"mutations"`
	Writes    bool     `cedar:"writes"`
}

// ForgeMerge merges a pull request, now or when its checks pass.
type ForgeMerge struct {
	isFact
	// Gated is set for a merge that the gateway's merge check decides. Auto-merge never is.
	Gated bool `cedar:"gated"`
}

// ForgeMoveRef moves a branch through a forge's API. Protected is also set for an unknown branch.
type ForgeMoveRef struct {
	isFact
	Ref       string `cedar:"ref"`
	Protected bool   `cedar:"protected"`
}
