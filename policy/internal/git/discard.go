package git

import (
	"slices"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// discardingFlags gives, for each subcommand, the options with which it throws away changes, refs or objects.
var discardingFlags = map[string]string{
	"reset":          "--hard --merge",
	"switch":         "-f --force --discard-changes -C --force-create",
	"checkout":       "-f --force -B -p --patch -m --merge --ours --theirs --pathspec-from-file",
	"checkout-index": "-f --force",
	"read-tree":      "--reset",
	"branch":         "-D -M -C -f --force",
	"tag":            "-d --delete -f --force",
	"update-ref":     "-d",
	"rm":             "-f --force",
	"mv":             "-f --force",
	"apply":          "-R --reverse",
	"gc":             "--prune",
	"merge":          "--abort",
	"rebase":         "--abort --skip",
	"cherry-pick":    "--abort --skip",
	"revert":         "--abort --skip",
	"am":             "--abort --skip",
	"worktree":       "-f --force",
	"submodule":      "-f --force",
}

// discards reports whether the subcommand would throw away work in the workspace or its repository.
func (g *command) discards(name string) bool {
	c := g.call
	if !c.Sandbox.Checkpoints || c.Remote || !g.mayDiscard(name) {
		return false
	}
	if g.exemptLocally() && !word(c.Sandbox.Workspace).Within(string(g.dir)) {
		return false
	}
	// These run reset, clean or prune as a step of their own, on what they have saved or have just made.
	const savers = "stash worktree merge pull maintenance gc"
	return !c.FromKernel() || len(c.Ancestors()) == 0 || !program.InList(savers, asGit(c.Ancestors()[0]).gitName())
}

func (g *command) mayDiscard(name string) bool {
	flags := discardingFlags[name]
	p := program.Flags{Value: "-b -e --exclude --orphan", Bool: flags + " --dry-run", Abbreviated: true}.Parse(g.args)
	verbIn := func(verbs string) bool {
		return len(p.Operands) > 0 && (!p.Operands[0].Known() || program.InList(verbs, p.Operands[0]))
	}
	switch name {
	case "clean", "prune":
		return !p.Has("-n --dry-run")
	case "restore", "filter-branch", "filter-repo":
		return true
	case "stash":
		return verbIn("drop clear")
	case "reflog":
		return verbIn("expire delete drop")
	case "checkout":
		return p.Has(flags) || !p.Has("-b --orphan --detach -t --track") && g.namesPaths(p.Operands)
	case "reset":
		return p.Has(flags) || slices.ContainsFunc(p.Operands, func(w word) bool { return !w.Known() })
	}
	return p.Has(flags)
}

// namesPaths reports whether the operands of checkout may be paths, and not just a branch.
func (g *command) namesPaths(operands []word) bool {
	if len(operands) != 1 {
		return len(operands) > 1
	}
	name, files := operands[0], g.call.Sandbox.Files
	full := program.Resolve(g.dir, name)
	return slices.Contains(g.args, "--") || name.HasPrefix(":") || !full.IsConstant() || files == nil || !files.Missing(string(full))
}
