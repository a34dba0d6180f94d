package git

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/wrap"
)

// An ancestor is a running process whose arguments are parsed as git's, whatever its name,
// because a copy of git can be renamed. The zero value means that there is no such process.
type ancestor struct {
	*command
	// name is the subcommand.
	name string
}

func asGit(c *program.Call) ancestor {
	a := ancestor{command: newCommand(c, new(program.Report))}
	if a.takeGlobalOptions() {
		a.name, a.args = string(a.args[0]), a.args[1:]
	}
	return a
}

// IsGit reports whether a program of this name is treated as git.
func IsGit(name program.Word) bool { return name == "git" || name == "hub" || name.HasPrefix("git-") }

// gitName returns the subcommand if the process is named git, and so was checked as git, or else "".
func (a ancestor) gitName() string {
	if a.command == nil || !IsGit(a.call.Name()) {
		return ""
	}
	return a.name
}

// isLauncher reports whether c is a shell or wrapper that may sit between git and its child.
func isLauncher(c *program.Call) bool {
	return program.InList(program.Shells, c.Name()) || wrap.IsLocal(c.Name())
}

// caller returns the nearest ancestor that is not a launcher.
func caller(c *program.Call) ancestor {
	for _, call := range c.Ancestors() {
		if !isLauncher(call) {
			return asGit(call)
		}
	}
	return ancestor{}
}

const strategies = "merge-recursive merge-resolve merge-octopus merge-subtree"

// isInternalStep reports whether a process is an internal step of a parent that
// was already checked, such as the merge within git pull. Hooks are also
// children of git, so the arguments must have the form that the parent uses.
func (g *command) isInternalStep(name string) bool {
	has := func(arg word) bool { return slices.Contains(g.args, arg) }
	var parents string
	switch {
	case name == "merge" && has("--ff-only") && g.args[len(g.args)-1] == "FETCH_HEAD":
		parents = "pull gh"
	case name == "merge" && has("--ff-only") && g.args[len(g.args)-1].HasPrefix("refs/remotes/"):
		parents = "gh"
	case name == "merge" && has("--no-log") && has("--no-stat") && has("-F"): // --rebase-merges
		parents = "rebase"
	case program.InList(strategies, name):
		parents = "merge rebase cherry-pick revert stash " + name
	case name == "checkout" && len(g.args) == 5 && g.args[2] == "-B" && g.args[4] == "origin/"+g.args[3]: // submodule add -b
		parents = "submodule--helper"
	default:
		return false
	}
	if g.exemptLocally() || len(g.call.Ancestors()) == 0 {
		return false
	}
	parent := asGit(g.call.Ancestors()[0])
	return program.InList(parents, parent.gitName()) || parent.call.Name() == "gh" && program.InList(parents, "gh")
}

// The subcommands that git starts on behalf of one that only reads. They write
// objects and caches, and no branch, index or file of the work tree.
const (
	fetchSteps = "upload-pack fetch-pack http-fetch pack-objects unpack-objects index-pack commit-graph multi-pack-index " +
		"maintenance submodule--helper sh-i18n--envsubst credential"
	maintenance      = "maintenance gc repack"
	maintenanceSteps = "gc repack pack-refs prune prune-packed reflog rerere worktree update-server-info"
)

// IsReadHelper reports whether the process c is a helper that git starts for a read-only command.
func IsReadHelper(c *program.Call) bool {
	from := caller(c)
	parent := from.gitName()
	if parent == "" || !isReadingStep(parent) && !program.InList(maintenance, parent) && !from.onlyReads(parent) {
		return false
	}
	if !IsGit(c.Name()) {
		const viewers = "less more pager most delta bat diff-so-fancy diff-highlight man gpg gpg2 gpgsm gettext envsubst"
		return program.InList(viewers, c.Name()) ||
			c.Name() == "ssh" && program.InList("fetch ls-remote remote", parent) ||
			c.Name() == "ssh-keygen" && slices.Contains(c.Args, "-Y") ||
			c.Name() == "gh" && slices.Contains(c.Args, "git-credential")
	}
	child := asGit(c)
	return isReadingStep(child.name) || program.InList(maintenance, parent) && program.InList(maintenanceSteps, child.name) ||
		parent == "fetch" && child.name == "gc" || child.name == "lfs" && slices.Contains(child.args, "filter-process")
}

func isReadingStep(name string) bool {
	return program.InList(fetchSteps, name) || strings.HasPrefix(name, "remote-") || strings.HasPrefix(name, "credential-")
}
