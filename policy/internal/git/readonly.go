package git

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// onlyReads reports whether the subcommand leaves the work tree, the index and
// the local branches as they are, and runs nothing that the call chose.
func (g *command) onlyReads(name string) bool {
	for key := range g.settings {
		if !strings.HasPrefix(key, "color.") && !program.Listed("core.quotepath core.pager safe.directory", key) {
			return false
		}
	}
	const writers = "--output --open-files-in-pager --upload-pack --exec --refmap"
	p := program.Flags{Plain: "--output-indicator-new " + writers}.Parse(g.args)
	for _, o := range p.Options {
		for full := range strings.FieldsSeq(writers) {
			if len(o.Name) > 2 && strings.HasPrefix(full, o.Name) {
				return false
			}
		}
	}
	if slices.ContainsFunc(g.args, func(arg word) bool { return !arg.Known() }) { // it could be one of those
		return false
	}
	switch first := operand(p, 0); name {
	case "grep":
		return !p.Has("-O")
	case "fetch":
		return !slices.ContainsFunc(after(g.parseFetch(), 1), func(refspec word) bool { return refspec.Has(":") })
	case "branch":
		p = g.parseBranch()
		return (len(p.Operands) == 0 || p.Has("-l --list")) && !slices.ContainsFunc(p.Options, func(o program.Option) bool {
			return !program.Listed("-a -r -l -v -i --all --remotes --list --verbose --show-current --contains --no-contains "+
				"--merged --no-merged --points-at --sort --format --color --no-color", o.Name)
		})
	case "tag":
		return len(g.args) == 0 || program.Listed("-l --list", g.args[0])
	case "config":
		return len(g.args) > 0 && program.Listed("-l --list --get --get-all --get-regexp get list", g.args[0])
	case "remote":
		return first == "" || program.Listed("show get-url", first)
	case "stash", "worktree":
		return len(g.args) > 0 && program.Listed("list show", g.args[0])
	case "reflog":
		return first == "" || first == "show"
	}
	return program.Listed("status diff log show rev-parse rev-list blame shortlog describe merge-base name-rev cherry range-diff "+
		"ls-files ls-tree ls-remote cat-file show-ref for-each-ref diff-tree check-ignore count-objects version", name)
}
