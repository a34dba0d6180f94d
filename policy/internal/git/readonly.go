package git

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// readers are the subcommands that write only if an option says so.
const readers = "status diff log show rev-parse rev-list blame annotate shortlog whatchanged describe merge-base name-rev cherry " +
	"range-diff ls-files ls-tree ls-remote cat-file show-ref show-branch for-each-ref diff-tree diff-index diff-files check-ignore " +
	"check-attr check-mailmap check-ref-format count-objects verify-commit verify-tag verify-pack patch-id stripspace var version"

// plainSetup reports whether the call's settings and variables make git write
// and run nothing, apart from commands that are judged by themselves.
func (g *command) plainSetup() bool {
	if g.call.Real() { // git and the sandbox set these too, and what they run is judged as it starts
		return true
	}
	for key := range g.settings {
		section, _, _ := strings.Cut(key, ".")
		harmless := program.Listed("color advice alias column log status grep blame format i18n user safe pager", section) ||
			section == "diff" && !namesCommand(key) ||
			program.Listed("core.quotepath core.pager core.abbrev core.autocrlf core.filemode core.whitespace core.ignorecase", key) ||
			key == "core.fsmonitor" && !g.settings.on(key)
		if !harmless {
			return false
		}
	}
	for name, value := range g.call.Env {
		namesFile := strings.HasPrefix(name, "GIT_TRACE") && (value.HasPrefix("/") || !value.Known()) ||
			program.Listed("GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM", name) && value != ""
		if namesFile && value != "/dev/null" {
			return false
		}
	}
	return !g.ownPrograms
}

// mayWrite reports whether an argument is, or could be, an option that writes
// a file or runs a program.
func mayWrite(subcommand string, args []word) bool {
	// Elsewhere a "--" that follows an option may be its value.
	dashesAlwaysEnd := program.Listed("log diff show status", subcommand)
	for i, arg := range args {
		if arg == "--" && (dashesAlwaysEnd || i == 0 || !args[i-1].HasPrefix("-")) {
			return false
		}
		name, _, _ := arg.Cut("=")
		couldBeOption := arg.HasPrefix("-") || !arg[:min(len(arg), len(program.Unknown))].Known()
		if arg.Has(program.Spread) || couldBeOption && !name.Known() {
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
		return !p.Has("--stdin --set-upstream") && !slices.ContainsFunc(after(p, 1), writesLocalRef)
	case "branch":
		return onlyLists(g.parseBranch(), "-a -r -v -q --all --remotes --verbose --quiet --show-current --abbrev --no-abbrev")
	case "tag":
		p = program.Flags{Value: refFilters + " --sort --format", Attached: "-n", Plain: "--list", Abbreviated: true}.Parse(g.args)
		return onlyLists(p, "-n")
	case "config":
		p = g.parseConfig()
		return !p.Has(configRemoves+" -e --edit --add --replace-all") &&
			(p.Has(configReads) || program.Listed("get list", operand(p, 0)) || len(p.Operands) == 1 && p.Operands[0].Has("."))
	case "remote":
		return first == "" || program.Listed("show get-url", first)
	case "stash", "worktree":
		return len(g.args) > 0 && program.Listed("list show", g.args[0])
	case "reflog":
		return first.Known() && !program.Listed("expire delete drop write", first)
	case "notes":
		return len(g.args) == 0 || program.Listed("list show get-ref", g.args[0])
	case "submodule":
		return first == "" || program.Listed("status summary", first)
	case "bisect", "sparse-checkout", "bundle", "lfs":
		return len(g.args) > 0 && program.Listed("log list list-heads verify ls-files status version", g.args[0])
	case "symbolic-ref":
		_, writes := g.parseSymbolicRef()
		return !writes
	case "hash-object":
		return !p.Has("-w")
	case "help":
		return !program.Flags{Plain: "--web", Abbreviated: true}.Parse(g.args).Has("-w --web")
	case "clean":
		p = program.Flags{Value: "-e --exclude", Plain: "--dry-run --no-dry-run", Abbreviated: true}.Parse(g.args)
		return enabled(p, "-n --dry-run", "--no-dry-run")
	case "fsck":
		return true
	}
	return program.Listed(readers, name)
}

func writesLocalRef(refspec word) bool {
	_, destination, _ := refspec.Cut(":")
	return !refspec.Known() || destination != "" && !destination.HasPrefix("refs/remotes/")
}

const refFilters = "--contains --no-contains --merged --no-merged --points-at"

// onlyLists reports whether git branch or git tag lists refs. own names the
// harmless options that the other lacks.
func onlyLists(p program.Parsed, own string) bool {
	const listing = "-l --list -n " + refFilters
	return (len(p.Operands) == 0 || p.Has(listing)) && !slices.ContainsFunc(p.Options, func(o program.Option) bool {
		return !program.Listed(listing+" -i --ignore-case --sort --format --color --no-color --column --no-column --omit-empty "+own, o.Name)
	})
}
