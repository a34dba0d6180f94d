package git

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// An ancestor is a running process read as git, whatever it is called: a copy
// of git may have any name. The zero value is no process.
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

// Named reports whether a program of this name is read as git.
func Named(name program.Word) bool { return name == "git" || name == "hub" || name.HasPrefix("git-") }

// gitName is the subcommand of a process that is called git, and so was judged as git.
func (a ancestor) gitName() string {
	if a.command == nil || !Named(a.call.Name()) {
		return ""
	}
	return a.name
}

// isGlue knows what comes between git and a program that it starts.
func isGlue(c *program.Call) bool {
	return program.Listed(program.Shells, c.Name()) || program.Listed("sshpass timeout", c.Name())
}

// starter returns the nearest ancestor that is not glue.
func starter(c *program.Call) ancestor {
	for _, call := range c.Ancestors() {
		if !isGlue(call) {
			return asGit(call)
		}
	}
	return ancestor{}
}

const strategies = "merge-recursive merge-resolve merge-octopus merge-subtree"

// isStep reports whether a real process is a step of its parent, which has been
// judged. A hook is git's child too, so the child must have the very form that
// the parent gives it.
func (g *command) isStep(name string) bool {
	has := func(arg word) bool { return slices.Contains(g.args, arg) }
	var parents string
	switch {
	case name == "merge" && has("--ff-only") && g.args[len(g.args)-1] == "FETCH_HEAD":
		parents = "pull gh"
	case name == "merge" && has("--ff-only") && g.args[len(g.args)-1].HasPrefix("refs/remotes/"):
		parents = "gh"
	case name == "merge" && has("--no-log") && has("--no-stat") && has("-F"): // --rebase-merges
		parents = "rebase"
	case program.Listed(strategies, name):
		parents = "merge rebase cherry-pick revert stash " + name
	case name == "checkout" && len(g.args) == 5 && g.args[2] == "-B" && g.args[4] == "origin/"+g.args[3]: // submodule add -b
		parents = "submodule--helper"
	default:
		return false
	}
	if g.localScratch() || len(g.call.Ancestors()) == 0 {
		return false
	}
	parent := asGit(g.call.Ancestors()[0])
	return program.Listed(parents, parent.gitName()) || parent.call.Name() == "gh" && program.Listed(parents, "gh")
}

// The subcommands that git starts on behalf of one that only reads. They write
// objects and caches, and no branch, index or file of the work tree.
const (
	fetchSteps = "upload-pack fetch-pack http-fetch pack-objects unpack-objects index-pack commit-graph multi-pack-index " +
		"maintenance submodule--helper sh-i18n--envsubst credential"
	upkeep      = "maintenance gc repack"
	upkeepSteps = "gc repack pack-refs prune prune-packed reflog rerere worktree update-server-info"
)

// Helps reports whether the real process c is one that git starts in order to read.
func Helps(c *program.Call) bool {
	above := starter(c)
	parent := above.gitName()
	if parent == "" || !isReadingStep(parent) && !program.Listed(upkeep, parent) && !above.onlyReads(parent) {
		return false
	}
	if !Named(c.Name()) {
		const viewers = "less more pager most delta bat diff-so-fancy diff-highlight man gpg gpg2 gpgsm gettext envsubst"
		return program.Listed(viewers, c.Name()) ||
			c.Name() == "ssh" && program.Listed("fetch ls-remote remote", parent) ||
			c.Name() == "ssh-keygen" && slices.Contains(c.Args, "-Y") ||
			c.Name() == "gh" && slices.Contains(c.Args, "git-credential")
	}
	child := asGit(c)
	return isReadingStep(child.name) || program.Listed(upkeep, parent) && program.Listed(upkeepSteps, child.name) ||
		parent == "fetch" && child.name == "gc" || child.name == "lfs" && slices.Contains(child.args, "filter-process")
}

func isReadingStep(name string) bool {
	return program.Listed(fetchSteps, name) || strings.HasPrefix(name, "remote-") || strings.HasPrefix(name, "credential-")
}
