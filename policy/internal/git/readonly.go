package git

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// readOnlyCommands are the subcommands that write only if an option says so.
const readOnlyCommands = "status diff log show rev-parse rev-list blame annotate shortlog whatchanged describe merge-base name-rev cherry " +
	"range-diff ls-files ls-tree ls-remote cat-file show-ref show-branch for-each-ref diff-tree diff-index diff-files check-ignore " +
	"check-attr check-mailmap check-ref-format count-objects verify-commit verify-tag verify-pack patch-id stripspace var version"

// hasSafeConfig reports whether the call's settings and variables cannot make git
// write a file or run a program, other than commands that are checked separately.
func (g *command) hasSafeConfig() bool {
	if g.call.FromKernel() { // a process also inherits settings, and whatever they run is checked as it starts
		return true
	}
	for key := range g.settings {
		section, _, _ := strings.Cut(key, ".")
		harmless := program.InList("color advice alias column log status grep blame format i18n user safe pager", section) ||
			section == "diff" && !namesCommand(key) ||
			program.InList("core.quotepath core.pager core.abbrev core.autocrlf core.filemode core.whitespace core.ignorecase", key) ||
			key == "core.fsmonitor" && !g.settings.on(key)
		if !harmless {
			return false
		}
	}
	for name, value := range g.call.PrefixedEnv() {
		namesFile := strings.HasPrefix(name, "GIT_TRACE") && (value.HasPrefix("/") || !value.Known()) ||
			program.InList("GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM", name) && value != ""
		if namesFile && value != "/dev/null" {
			return false
		}
	}
	return !g.customExecPath
}

// mayWrite reports whether an argument is, or could be, an option that writes
// a file or runs a program.
func mayWrite(subcommand string, args []word) bool {
	// In other subcommands, a "--" that follows an option may be that option's value.
	dashesAlwaysEnd := program.InList("log diff show status", subcommand)
	for i, arg := range args {
		if arg == "--" && (dashesAlwaysEnd || i == 0 || !args[i-1].HasPrefix("-")) {
			return false
		}
		name, _, _ := arg.Cut("=")
		couldBeOption := arg.HasPrefix("-") || !arg[:min(len(arg), len(program.Unknown))].Known()
		if arg.Has(program.UnknownArgs) || couldBeOption && !name.Known() {
			return true
		}
		for full := range strings.FieldsSeq("--output --open-files-in-pager --upload-pack --exec --refmap --lost-found") {
			if len(name) > 2 && strings.HasPrefix(full, string(name)) {
				return true
			}
		}
	}
	return false
}

// onlyReads reports whether the subcommand leaves the work tree, the index and
// the local branches as they are, and runs nothing that the call chose.
func (g *command) onlyReads(name string) bool {
	if mayWrite(name, g.args) {
		return false
	}
	p := program.Flags{}.Parse(g.args)
	switch first := operand(p, 0); name {
	case "grep":
		return !program.Flags{Value: "-e -f"}.Parse(g.args).Has("-O")
	case "fetch":
		p = g.parseFetch()
		return !p.Has("--stdin --set-upstream") && !slices.ContainsFunc(operandsAfter(p, 1), writesLocalRef)
	case "branch":
		return onlyLists(g.parseBranch(), "-a -r -v -q --all --remotes --verbose --quiet --show-current --abbrev --no-abbrev")
	case "tag":
		p = program.Flags{Value: refFilters + " --sort --format", OptionalValue: "-n", Bool: "--list", Abbreviated: true}.Parse(g.args)
		return onlyLists(p, "-n")
	case "config":
		p = g.parseConfig()
		return !p.Has(configRemoves+" -e --edit --add --replace-all") &&
			(p.Has(configReads) || program.InList("get list", operand(p, 0)) || len(p.Operands) == 1 && p.Operands[0].Has("."))
	case "remote":
		return first == "" || program.InList("show get-url", first)
	case "stash", "worktree":
		return len(g.args) > 0 && program.InList("list show", g.args[0])
	case "reflog":
		return first.Known() && !program.InList("expire delete drop write", first)
	case "notes":
		return len(g.args) == 0 || program.InList("list show get-ref", g.args[0])
	case "submodule":
		return first == "" || program.InList("status summary", first)
	case "bisect", "sparse-checkout", "bundle", "lfs":
		return len(g.args) > 0 && program.InList("log list list-heads verify ls-files status version", g.args[0])
	case "symbolic-ref":
		_, writes := g.parseSymbolicRef()
		return !writes
	case "hash-object":
		return !p.Has("-w")
	case "help":
		return !program.Flags{Bool: "--web", Abbreviated: true}.Parse(g.args).Has("-w --web")
	case "clean":
		p = program.Flags{Value: "-e --exclude", Bool: "--dry-run --no-dry-run", Abbreviated: true}.Parse(g.args)
		return enabled(p, "-n --dry-run", "--no-dry-run")
	case "fsck":
		return true
	}
	return program.InList(readOnlyCommands, name)
}

func writesLocalRef(refspec word) bool {
	_, destination, _ := refspec.Cut(":")
	return !refspec.Known() || destination != "" && !destination.HasPrefix("refs/remotes/")
}

const refFilters = "--contains --no-contains --merged --no-merged --points-at"

// onlyLists reports whether git branch or git tag only lists refs. own lists
// the harmless options that only this one of the two subcommands has.
func onlyLists(p program.Parsed, own string) bool {
	const listing = "-l --list -n " + refFilters
	return (len(p.Operands) == 0 || p.Has(listing)) && !slices.ContainsFunc(p.Options, func(o program.Option) bool {
		return !program.InList(listing+" -i --ignore-case --sort --format --color --no-color --column --no-column --omit-empty "+own, o.Name)
	})
}
