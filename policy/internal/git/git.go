// Package git reads git commands: what they push, merge, move and run.
package git

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

// Register adds the readers of git, of its dashed forms such as git-push, of
// hub, which wraps git, and of ssh as git's transport.
func Register(t *program.Table) {
	t.Add("git git-* hub", read)
	t.Add("ssh", readSSH)
	t.AddGuess("git")
}

// A command is one git call with its global options taken out.
type command struct {
	call   *program.Call
	report *program.Report
	// args follow the subcommand.
	args     []word
	dir      word
	settings settings
	// gitDir and workTree are set only if an option or a variable overrides them.
	gitDir, workTree word
	// customExecPath is set if --exec-path or GIT_EXEC_PATH replaces git's subcommands.
	customExecPath bool
	// isPush is set for git push itself, and not for the plumbing that takes the same arguments.
	isPush bool
}

func newCommand(c *program.Call, r *program.Report) *command {
	g := &command{
		call: c, report: r, args: c.Args[1:], dir: c.Dir, settings: envSettings(c.Env),
		gitDir: c.Env["GIT_DIR"], workTree: c.Env["GIT_WORK_TREE"], customExecPath: c.Env["GIT_EXEC_PATH"] != "",
	}
	if name, dashed := strings.CutPrefix(string(c.Name()), "git-"); dashed {
		g.args = append([]word{word(name)}, g.args...)
	}
	return g
}

func read(c *program.Call, r *program.Report) {
	g := newCommand(c, r)
	var expanded []word
	for g.takeGlobalOptions() {
		name := g.args[0]
		g.args = g.args[1:]
		r.Subcommand = name.String()
		alias, isAlias := g.settings.last("alias." + strings.ToLower(string(name)))
		switch {
		case !name.IsConstant():
			r.AddUnknown(c)
		case !isAlias || isBuiltin(name): // git ignores an alias that has a subcommand's name
			g.subcommand(string(name))
		case alias.HasPrefix("!"):
			g.runSettings(true)
			g.runScript(alias[1:], g.args)
		case len(expanded) == maxAliases:
			r.AddUnknown(c)
		case !slices.Contains(expanded, name): // git refuses a loop
			expanded = append(expanded, name)
			g.args = append(splitWords(alias), g.args...)
			continue
		}
		return
	}
	g.runSettings(false)
	r.ReadOnly = g.hasSafeConfig()
}

// maxAliases limits a chain of aliases, so that the time to check a script stays linear.
const maxAliases = 16

// isBuiltin reports whether name is a common subcommand of git. Any other name may be an alias.
func isBuiltin(name word) bool {
	return program.InList(readOnlyCommands, name) || program.InList("add am apply bisect branch checkout cherry-pick clean clone commit config "+
		"fetch gc grep help init merge mv pull push rebase reflog remote reset restore revert rm stash submodule switch tag worktree", name)
}

func (g *command) subcommand(name string) {
	if len(g.args) > 0 && (g.args[0] == "--help" || len(g.args) == 1 && g.args[0] == "-h") {
		g.runSettings(false)
		g.report.ReadOnly = g.hasSafeConfig()
		return
	}
	g.report.ReadOnly = g.hasSafeConfig() && g.onlyReads(name)
	g.runSettings(!g.report.ReadOnly)
	g.runOptions(name)
	g.report.Rearranges = !g.report.ReadOnly && !program.InList("init add commit config remote", name)
	g.report.ChangesRemotes = g.changesRemotes(name)
	g.report.Discards = !g.report.ReadOnly && g.discards(name)
	if g.call.FromKernel() && (g.transport(name) || g.isInternalStep(name)) {
		return
	}
	switch name {
	case "push", "send-pack", "http-push":
		g.isPush = name == "push"
		g.push()
	case "remote-http", "remote-https", "remote-ftp", "remote-ftps":
		g.remoteHelper()
	case "receive-pack":
		g.receivePack()
	case "init":
		g.initialize()
	case "subtree":
		g.subtree()
	case "svn", "p4":
		g.svnOrP4()
	case "flow":
		g.flow()
	case "merge":
		g.merge()
	case "merge-recursive", "merge-resolve", "merge-octopus", "merge-subtree":
		g.mergeStrategy()
	case "pull":
		g.pull()
	case "rebase":
		g.rebase()
	case "replay":
		g.replay()
	case "fetch":
		g.fetchInto(g.parseFetch())
	case "branch":
		g.branch()
	case "worktree":
		g.report.AddsWorktree = len(g.args) > 0 && g.args[0].MayEqual("add") && !g.inScratch()
		g.resetOnSwitch()
	case "checkout", "switch":
		g.resetOnSwitch()
	case "update-ref":
		g.updateRef()
	case "symbolic-ref":
		g.symbolicRef()
	case "fast-import":
		g.moveFromStdin("commit reset")
	case "filter-branch":
		g.filterBranch()
	case "filter-repo":
		g.filterRepo()
	case "submodule", "submodule--helper":
		g.submodule()
	case "bisect":
		g.bisect()
	case "for-each-repo":
		g.forEachRepo()
	case "config":
		g.config()
	case "merge-base":
		// A commit id is never an option or a branch, so a placeholder does as well as the real one.
		g.report.Output = "COMMIT\n"
	case "pr", "api", "pull-request":
		g.hub(name)
	default:
		if !isBuiltin(word(name)) && (g.settings.autocorrects() || g.settings.mayAlias()) {
			g.report.AddUnknown(g.call)
		}
	}
}

// takeGlobalOptions consumes the options before the subcommand, and reports whether there is one.
func (g *command) takeGlobalOptions() bool {
	p := program.Flags{
		Value:         "-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source --shallow-file",
		StopAtOperand: true,
	}.Parse(g.args)
	for _, o := range p.Options {
		switch o.Name {
		case "-C":
			g.dir = program.Resolve(g.dir, o.Value)
		case "--git-dir":
			g.gitDir = o.Value
		case "--work-tree":
			g.workTree = o.Value
		case "-c":
			g.settings.addPair(o.Value)
		case "--config-env":
			key, variable, _ := o.Value.Cut("=")
			g.settings.add(key, envValue(g.call.Env, string(variable)))
		case "--exec-path":
			g.customExecPath = g.customExecPath || o.Value != ""
		}
	}
	g.args = p.Operands
	return len(g.args) > 0 && !p.Has("-h --help -v --version")
}

// inScratch reports whether the repository lies in the sandbox's own $TMPDIR.
func (g *command) inScratch() bool {
	return !g.call.WorktreeAdded && g.isScratch(g.gitDir) && g.isScratch(g.workTree) && g.isScratch(g.call.Env["GIT_COMMON_DIR"])
}

// exemptLocally reports whether the rules on merges and local refs ignore this
// repository. For a script that means $TMPDIR. For a starting process it means anywhere
// outside the workspace, because build tools keep repositories in their caches.
func (g *command) exemptLocally() bool {
	workspace := g.call.Sandbox.Workspace
	if !g.call.FromKernel() || workspace == "" {
		return g.inScratch()
	}
	inside := func(name word) bool { return name != "" && program.Resolve(g.dir, name).Within(workspace) }
	return !inside(cmp.Or(g.gitDir, ".")) && !inside(g.workTree) && !inside(g.call.Env["GIT_COMMON_DIR"])
}

func (g *command) isScratch(name word) bool {
	return !g.call.Remote && g.call.Sandbox.IsScratch(program.Resolve(g.dir, name))
}

// underGit reports whether git itself started this command, as a step of its own.
func (g *command) underGit() bool {
	for p := g.call.Parent; p != nil; p = p.Parent {
		if p.Name() == "git" || p.Name().HasPrefix("git-") {
			return true
		}
	}
	return false
}

// Subcommand returns the subcommand in argv, or "" if argv does not run git.
func Subcommand(argv []string) string {
	c := &program.Call{Sandbox: new(program.Sandbox)}
	for _, arg := range argv {
		c.Args = append(c.Args, program.Literal(arg))
	}
	if len(argv) == 0 || !IsGit(c.Name()) {
		return ""
	}
	return asGit(c).name
}
