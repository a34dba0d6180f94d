package wire

// IsolationVariable holds an Isolation as JSON. A runner must isolate itself
// before it is ready, so this cannot wait for Setup.
const IsolationVariable = "SANDGATE_ISOLATE"

// IsolationAdvice ends the message of a machine that cannot isolate.
const IsolationAdvice = "use --docker or --ssh, or give commands all of your user's rights with --unconfined (in a file, local: {unconfined: true})"

// Isolation describes a local sandbox. All its paths are absolute.
type Isolation struct {
	// Dir is where the sandbox's own directories are kept. It exists.
	Dir string
	// Write starts with the workspace.
	Write []string
	// Read adds to the system's directories and the toolchains on PATH.
	Read []string
	// Path lists the directories that commands get before the PATH.
	Path []string
	// Program, unless it is empty, is the path of a program to show with all that it needs.
	Program string
	// Hide lists paths that commands cannot see, even under a readable directory.
	Hide        []string
	HostNetwork bool
	// Git is nil if the workspace is in no repository.
	Git *GitMounts
}

// GitMounts describes the sandbox's own copy of the workspace's git directory.
type GitMounts struct {
	// Copy is mounted at Dir, the path of the real directory.
	Dir, Copy string
	// Shared lists the directories of Dir, relative to it, that are mounted in the copy.
	Shared []string
	// GitFile is the .git file of a linked worktree or a submodule, or empty.
	GitFile string
	// SubmoduleFiles lists the .git files of the submodules that are checked out below Workspace.
	SubmoduleFiles []string
	Workspace      string
}

// The directories in Isolation.Dir that commands write to.
const (
	HomeDirName = "home"
	TempDirName = "tmp"
)
