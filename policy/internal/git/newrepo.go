package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// This file tells naming a new repository's first branch, as in "git init; git branch -M main",
// from replacing a protected branch. That takes a look at the repository's files.

// initialize reports the directories that a plain git init creates.
func (g *command) initialize() {
	p := program.Flags{
		Value: "-b --initial-branch --template --separate-git-dir --object-format --ref-format", Bool: "--bare", Abbreviated: true,
	}.Parse(g.args)
	if !p.Has("--bare --separate-git-dir") && !wantsHelp(p) && !g.overridesGitDir() {
		dir := program.Resolve(g.dir, operand(p, 0))
		g.report.Makes = append(g.report.Makes, dir+"/.git")
		if len(p.Operands) > 0 {
			g.report.Makes = append(g.report.Makes, dir)
		}
	}
}

func (g *command) overridesGitDir() bool {
	return g.gitDir != "" || g.call.Env["GIT_COMMON_DIR"] != ""
}

// mayInspect reports whether the verdict on branch depends on the repository's files, and
// those are to be found in .git in the command's directory.
func (g *command) mayInspect(branch word) bool {
	ref := g.branchRef(branch)
	// After a symbolic link, the ".." of a -C option leads somewhere other than g.dir.
	return ref.Protected && !ref.Scratch && branch.IsConstant() && ref.Name == "refs/heads/"+string(branch) &&
		!g.overridesGitDir() && g.call.CanLookUp(g.dir) && !program.Join(g.call.Args, " ").Has("..")
}

// renamesHarmlessly reports whether git branch -m, with these operands, names a new
// repository's only branch, or gives the current branch the name that it already has.
func (g *command) renamesHarmlessly(operands []word) bool {
	branch := operands[len(operands)-1]
	if len(operands) > 2 || !g.mayInspect(branch) {
		return false
	}
	if len(operands) == 1 && g.call.FilesAreCurrent() {
		if head, _ := g.call.Sandbox.Files.Peek(string(g.dir) + "/.git/HEAD"); head == "ref: refs/heads/"+string(branch)+"\n" {
			return true
		}
	}
	return g.isFirstBranch(branch)
}

// isFirstBranch reports whether branch does not exist, in a repository that has at most
// one other branch and has fetched nothing.
func (g *command) isFirstBranch(branch word) bool {
	files, gitDir := g.call.Sandbox.Files, string(g.dir)+"/.git"
	// The spawn check looks again as git starts.
	if !g.call.Sandbox.SpawnCheck && !g.call.FilesAreCurrent() {
		return false
	}
	if files.Missing(gitDir) {
		return g.call.WasMade(word(gitDir))
	}
	// Without HEAD, git would look for a repository further up.
	if _, ok := files.Peek(gitDir + "/HEAD"); !ok {
		return false
	}
	for _, name := range []string{"refs/heads/" + string(branch), "refs/remotes", "packed-refs", "reftable", "commondir"} {
		if !files.Missing(gitDir + "/" + name) {
			return false
		}
	}
	branches, ok := files.Peek(gitDir + "/refs/heads")
	return ok && strings.Count(branches, "\n") <= 1
}
