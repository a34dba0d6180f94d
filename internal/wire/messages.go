// Package wire is the protocol between the gateway and a runner. Each request
// has a stream of its own: the gateway sends a [Request] and perhaps some
// [Input], and the runner sends [Event] values, of which the last is Done or
// has a Fault. The gateway gives up on a request by resetting its stream.
package wire

import (
	"time"

	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
)

// Version changes with the meaning of any message. Only a runner that the
// operator mounted can be of another version than its gateway.
const Version = 8

// A Request has exactly one field set.
type Request struct {
	// Setup comes first, and once.
	Setup   *Setup          `cbor:",omitempty"`
	Run     *Run            `cbor:",omitempty"`
	Signal  *Signal         `cbor:",omitempty"`
	Edit    *editor.Request `cbor:",omitempty"`
	Locate  *Locate         `cbor:",omitempty"`
	Inspect *Inspect        `cbor:",omitempty"`
	// Read, Write and Remove are paths. The content follows a Write as Input.
	Read   string `cbor:",omitempty"`
	Write  string `cbor:",omitempty"`
	Remove string `cbor:",omitempty"`
	// Mode, if set, is for the file of a Write, as chmod(2) takes it.
	Mode *uint32 `cbor:",omitempty"`
	// Stat and Change serve file copies. The content follows a Change that writes, as Input.
	Stat   *Stat          `cbor:",omitempty"`
	Change *editor.Change `cbor:",omitempty"`
	// ListTree and ReadTree serve checkpoints.
	ListTree *ListTree `cbor:",omitempty"`
	ReadTree *ReadTree `cbor:",omitempty"`
	// Restore puts files back as a checkpoint has them.
	Restore *Restore `cbor:",omitempty"`
	// Forward carries one TCP connection.
	Forward *Forward `cbor:",omitempty"`
	// Release is answered once it has been carried out.
	Release *Release `cbor:",omitempty"`
	Follow  *Follow  `cbor:",omitempty"`
	Resume  *Resume  `cbor:",omitempty"`
	// Attach has the runner relay Input to an earlier runner's socket, and its answers back as Data.
	Attach *RunnerAddress `cbor:",omitempty"`
	// Lock locks or unlocks the spawn check, and is answered once that has taken effect.
	Lock *Lock `cbor:",omitempty"`
	// Rules replaces those of Setup, and is answered as Lock is.
	Rules *SpawnCheck `cbor:",omitempty"`
	// Answer answers an Event.Question.
	Answer *Answer `cbor:",omitempty"`
	// Denials is answered with an Event for each Denial, for as long as the runner lives.
	Denials bool `cbor:",omitempty"`
	// Probe asks for the credentials and sockets that would let commands bypass the gateway.
	Probe bool   `cbor:",omitempty"`
	Leave *Leave `cbor:",omitempty"`
}

// Leave says that the gateway ends the link on purpose, so the runner may remove its directory.
type Leave struct {
	// KeepHome spares the fallback home, for a sandbox that will be used again.
	KeepHome bool
}

// A LinkID names one connection to a sandbox. Within a Series, a later one has a higher Number.
type LinkID struct {
	Series string
	Number uint64
}

// Setup tells a runner about its sandbox. It holds nothing that the sandbox may not know.
type Setup struct {
	Version int
	Sandbox string
	Link    LinkID
	// Jobs are those of earlier runners that go on. Their other commands are ended.
	Jobs []string `cbor:",omitempty"`
	// HomeID names the fallback home. It differs between sandboxes that have had the same name.
	HomeID string
	// OwnHome asks for a lasting home apart from the account's. An isolated sandbox has one anyway.
	OwnHome bool `cbor:",omitempty"`
	// ID is the same for every runner that one gateway starts for one sandbox.
	ID         string
	WorkingDir string
	Writable   []string
	// EditorWritable adds to where the editor may write, and confines nothing.
	EditorWritable []string
	// Shell replaces bash, if it is set.
	Shell []string
	// Login asks for the environment that the user's login profile sets up.
	Login                   bool
	Env, PassEnv, SecretEnv []string
	GitName, GitEmail       string
	// Path lists directories to put before the PATH.
	Path []string `cbor:",omitempty"`
	// Certificates is empty unless the sandbox is local.
	Certificates Certificates
	// UserGit is nil if commands have the home of their account.
	UserGit *UserGit
	// SpawnCheck is nil where the check is turned off.
	SpawnCheck *SpawnCheck
	// Tunnel is nil if the sandbox may reach no forge, API or host through the gateway.
	Tunnel *Tunnel
}

// Info is what a runner found in its sandbox.
type Info struct {
	WorkingDir, Home, TempDir string
	// TunnelAddress is the HOST:PORT at which commands reach the tunnel, if there is one.
	TunnelAddress string
	// Address is where the runner listens once it has a job that can outlive the link.
	Address RunnerAddress
	// Shell is the base name of the program that runs scripts.
	Shell string
	// Platform is GOOS/GOARCH.
	Platform string
	UID, GID int
	// User and Group are empty where the ids have no names.
	User, Group string
	// Secrets are the variables that Setup.SecretEnv names, as NAME=VALUE.
	Secrets []string
	// DefaultBranch is that of the repository at WorkingDir, if there is one.
	DefaultBranch string
	// Withheld names the credentials that commands would otherwise inherit.
	Withheld []string
	Warnings []string
	// SpawnCheck is set where the check is on. NoSpawnCheck says why one that was asked for is not.
	SpawnCheck   bool
	NoSpawnCheck string
	// GHGate is set where gh sends its requests through the tunnel.
	GHGate bool
	// GitGate has the starts of the URLs that git reaches through the tunnel, as users may write them.
	GitGate []string
	// WriteConfinement is set where the kernel holds writes to the writable directories.
	WriteConfinement bool
	// Isolation is "namespaces" or "landlock" for an isolated local sandbox, and otherwise empty.
	Isolation string
}

// Run starts a command: Argv if that is set, and else Script in the sandbox's shell.
type Run struct {
	Caller Caller
	Script string   `cbor:",omitempty"`
	Argv   []string `cbor:",omitempty"`
	Cwd    string   `cbor:",omitempty"`
	Env    []string `cbor:",omitempty"`
	Stdin  []byte   `cbor:",omitempty"`
	// MoreStdin says that Input follows Stdin.
	MoreStdin bool `cbor:",omitempty"`
	// Job makes the command a background job.
	Job *Job `cbor:",omitempty"`
	// Unset names variables of the sandbox's to leave out, unless Env has them.
	Unset []string `cbor:",omitempty"`
	// CwdInherited makes a Cwd that cannot be entered an Event.DirGone, not a Fault.
	CwdInherited bool `cbor:",omitempty"`
	// Save asks for the shell's final directory and variables, in Event.Shell.
	Save bool `cbor:",omitempty"`
	// ShellCode says that Argv is SHELL -c CODE, and that CODE may go in a file.
	ShellCode bool `cbor:",omitempty"`
	// Shell starts the sandbox's shell with no script, in place of Script.
	Shell    bool      `cbor:",omitempty"`
	Terminal *Terminal `cbor:",omitempty"`
	// Timeout is zero for none.
	Timeout time.Duration `cbor:",omitempty"`
}

// Signal is for the command that runs on another stream. It has a stream of its
// own so that it does not queue behind input that the command is not reading.
type Signal struct {
	Stream uint32
	// Name is as in kill -l, without SIG. Empty ends the command and all that it started.
	Name string
}

// Locate asks where a path leads, and changes nothing.
type Locate struct {
	Path string
	// KeepLink leaves the path's last element unresolved if it is a symlink.
	KeepLink bool `cbor:",omitempty"`
}

// Stat asks about a file, or a symlink itself, or else about a directory's Entries. Event.Files answers.
type Stat struct {
	Path    string
	Entries bool `cbor:",omitempty"`
}

// A Location answers Locate.
type Location struct {
	Path string
	// Unwritable, if it is set, says why the editor would not write there.
	Unwritable string `cbor:",omitempty"`
}

// Inspect asks one of the questions of policy.Files: Peek if that is set, and else Missing.
type Inspect struct {
	Path string
	Peek bool `cbor:",omitempty"`
}

// An Inspection answers Inspect with the results of that method.
type Inspection struct {
	Text []byte `cbor:",omitempty"`
	OK   bool   `cbor:",omitempty"`
}

// Input is a piece of a command's stdin or of a file. An empty one answers Event.Resolved.
type Input struct {
	Data Chunk `cbor:",omitempty"`
	End  bool  `cbor:",omitempty"`
	// Resize is for a command that has a terminal, and may also follow End.
	Resize *WindowSize `cbor:",omitempty"`
}

// An Event is one message from a runner.
type Event struct {
	// Data is a piece of a file or of stdout, or of stderr if Stderr is set.
	Data   Chunk `cbor:",omitempty"`
	Stderr bool  `cbor:",omitempty"`
	// Notice is a line of the runner's own for a command's stderr.
	Notice string  `cbor:",omitempty"`
	Denial *Denial `cbor:",omitempty"`
	// DenialCount comes with a command's result. It is how many denials the runner has had to report so far.
	DenialCount int64 `cbor:",omitempty"`
	// Question comes on the stream of the command that is starting the program.
	Question *Question `cbor:",omitempty"`
	// Resolved is the path with its symlinks resolved. The runner waits for an Input, as approval,
	// before it uses the path. It is sent for every Write, and otherwise only if the path differs.
	Resolved string `cbor:",omitempty"`
	// Offset is where Data begins in a job's stream. Secret, as NAME=VALUE, precedes a job's output.
	Offset int64  `cbor:",omitempty"`
	Secret string `cbor:",omitempty"`
	// WantsStdin says that a command with Run.MoreStdin and Run.CwdInherited has started.
	WantsStdin bool `cbor:",omitempty"`
	// Opened precedes the Data of a file or a port.
	Opened bool `cbor:",omitempty"`
	// EOF follows the Data of a port, which may still take Input.
	EOF bool `cbor:",omitempty"`

	Fault *fault.Error `cbor:",omitempty"`
	// Done carries the result in whichever fields below belong to the request.
	Done       bool           `cbor:",omitempty"`
	Info       *Info          `cbor:",omitempty"`
	Probe      *Probe         `cbor:",omitempty"`
	Tree       *Tree          `cbor:",omitempty"`
	Location   Location       `cbor:",omitzero"`
	Files      []editor.Info  `cbor:",omitempty"`
	Inspection *Inspection    `cbor:",omitempty"`
	ExitCode   int            `cbor:",omitempty"`
	DirGone    bool           `cbor:",omitempty"`
	Shell      *ShellState    `cbor:",omitempty"`
	TimedOut   bool           `cbor:",omitempty"`
	Text       string         `cbor:",omitempty"`
	Entries    []editor.Entry `cbor:",omitempty"`
}

// ChunkSize is the most that a sender puts in one Chunk.
const ChunkSize = 63 << 10

// A Chunk is a byte slice whose capacity is reused when a message is decoded into it.
type Chunk []byte

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (c *Chunk) UnmarshalBinary(data []byte) error {
	*c = append((*c)[:0], data...)
	return nil
}
