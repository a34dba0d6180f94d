package git

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

const fetchValueFlags = "-o --depth --deepen --shallow-since --shallow-exclude --refmap --upload-pack --server-option --negotiation-tip --filter"

// move reports that each branch is set, renamed or deleted. It skips empty names.
func (g *command) move(branches ...word) {
	for _, branch := range branches {
		if branch != "" {
			g.report.Add(fact.MoveRef{Ref: g.checkedRef(branch)})
		}
	}
}

func (g *command) parseFetch() program.Parsed {
	return program.Flags{Value: "-j --jobs " + fetchValueFlags, Bool: "--force --dry-run --no-dry-run --stdin", Abbreviated: true}.Parse(g.args)
}

// fetchInto reports the local refs that a fetch's refspecs write. A fast-forward
// of a branch from the remote branch of the same name does not count.
func (g *command) fetchInto(p program.Parsed) {
	if enabled(p, "--dry-run", "--no-dry-run") || wantsHelp(p) {
		return
	}
	remote := cmp.Or(operand(p, 0), "origin")
	refspecs := slices.Concat(operandsAfter(p, 1), p.Values("--refmap"), g.settings[keyOf("remote", remote, "fetch")])
	if p.Has("--stdin") {
		refspecs = append(refspecs, splitWords(g.call.Stdin)...)
	}
	catchesUp := !isPath(remote) && !p.Has("-f --force")
	for _, refspec := range refspecs {
		source, destination, _ := refspec.Cut(":")
		if !catchesUp || fullRef(source) != fullRef(destination) {
			g.move(destination)
		}
	}
}

func isPath(repository word) bool {
	return repository.HasPrefix(".") || repository.HasPrefix("/") || repository.HasPrefix("file:")
}

func (g *command) parseBranch() program.Parsed {
	return program.Flags{
		Value:         "-u --set-upstream-to --contains --no-contains --merged --no-merged --points-at --sort --format",
		OptionalValue: "-t", Bool: "--force --no-force --delete --move --copy --list --remotes", Abbreviated: true,
	}.Parse(g.args)
}

func (g *command) branch() {
	p := g.parseBranch()
	switch {
	case len(p.Operands) == 0 || wantsHelp(p) || p.Has("-r --remotes") && p.Has("-d -D --delete"):
	case p.Has("-m -M --move") && !p.Has("-d -D --delete -c -C --copy") && g.renamesHarmlessly(p.Operands):
	case p.Has("-d -D --delete -m -M --move"):
		g.move(p.Operands...)
	case p.Has("-c -C --copy"):
		g.move(p.Operands[len(p.Operands)-1])
	case enabled(p, "-f --force", "--no-force"):
		g.move(p.Operands[0])
	}
}

// resetOnSwitch reads the options that reset a branch as it is checked out.
func (g *command) resetOnSwitch() {
	p := program.Flags{Value: "-b -B -c -C --create --force-create --orphan --reason", Bool: "--force", Abbreviated: true}.Parse(g.args)
	if o, ok := p.Last("-B -C --force-create"); ok && (!g.mayInspect(o.Value) || !g.isFirstBranch(o.Value)) {
		g.move(o.Value)
	}
}

func (g *command) updateRef() {
	if p := (program.Flags{Value: "-m", Bool: "--stdin", Abbreviated: true}).Parse(g.args); p.Has("--stdin") {
		g.moveFromStdin("update create delete symref-update symref-create symref-delete")
	} else {
		g.move(operand(p, 0))
	}
}

// moveFromStdin reports a move for each line of stdin that has one of verbs followed by a ref.
func (g *command) moveFromStdin(verbs string) {
	for line := range strings.FieldsFuncSeq(string(g.call.Stdin), func(r rune) bool { return r == '\n' || r == 0 }) {
		verb, rest, _ := word(line).Cut(" ")
		name, _, _ := rest.Cut(" ")
		switch {
		case !verb.Known():
			g.report.AddUnknown(g.call)
		case program.InList(verbs, verb):
			g.move(word(strings.Trim(string(name), `"`)))
		}
	}
}

func (g *command) parseSymbolicRef() (name word, writes bool) {
	p := program.Flags{Value: "-m", Bool: "--delete", Abbreviated: true}.Parse(g.args)
	return operand(p, 0), len(p.Operands) > 1 || p.Has("-d --delete")
}

func (g *command) symbolicRef() {
	if name, writes := g.parseSymbolicRef(); writes {
		g.move(name)
	}
}

// moveTips reports a move of the branch at the end of each revision range, such as a..b.
func (g *command) moveTips(ranges []word) {
	for _, tip := range ranges {
		if i := strings.LastIndex(string(tip), ".."); i >= 0 {
			tip = tip[i+2:]
		}
		switch {
		case tip == "--":
			return
		case tip == "--all" || tip == "--branches":
			g.move(allBranches)
		case !tip.HasPrefix("-"):
			g.move(tip)
		}
	}
}

func (g *command) filterBranch() {
	const scripts = "--setup --env-filter --tree-filter --index-filter --parent-filter --msg-filter --commit-filter --tag-name-filter"
	p := program.Flags{Value: scripts + " -d --subdirectory-filter --original --state-branch"}.Parse(g.args)
	g.runConfigured(p.Values(scripts)...)
	g.moveTips(p.Operands)
}

// filterRepo reports a move of every branch, or of those that --refs lists.
func (g *command) filterRepo() {
	switch i := slices.Index(g.args, "--refs"); {
	case program.Flags{}.Parse(g.args).Has("--analyze --dry-run --version -h --help"):
	case i >= 0:
		g.moveTips(g.args[i+1:])
	default:
		g.move(allBranches)
	}
}
