package git

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

const fetchValueFlags = "-o --depth --deepen --shallow-since --shallow-exclude --refmap --upload-pack --server-option --negotiation-tip --filter"

// move states that the branch is set, renamed or deleted.
func (g *command) move(branches ...word) {
	for _, branch := range branches {
		if branch != "" {
			g.report.Add(fact.MoveRef{Ref: g.target(branch)})
		}
	}
}

func (g *command) parseFetch() program.Parsed {
	return program.Flags{Value: "-j --jobs " + fetchValueFlags, Plain: "--force --dry-run --no-dry-run --stdin", Abbreviated: true}.Parse(g.args)
}

// fetchInto states the local refs that refspecs write. Catching a branch up
// with the remote's branch of the same name is not a move.
func (g *command) fetchInto(p program.Parsed) {
	if enabled(p, "--dry-run", "--no-dry-run") || wantsHelp(p) {
		return
	}
	remote := cmp.Or(operand(p, 0), "origin")
	refspecs := slices.Concat(after(p, 1), p.Values("--refmap"), g.settings[keyOf("remote", remote, "fetch")])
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
		Value:    "-u --set-upstream-to --contains --no-contains --merged --no-merged --points-at --sort --format",
		Attached: "-t", Plain: "--force --no-force --delete --move --copy --list --remotes", Abbreviated: true,
	}.Parse(g.args)
}

func (g *command) branch() {
	p := g.parseBranch()
	switch {
	case len(p.Operands) == 0 || wantsHelp(p) || p.Has("-r --remotes") && p.Has("-d -D --delete"):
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
	p := program.Flags{Value: "-b -B -c -C --create --force-create --orphan --reason", Plain: "--force", Abbreviated: true}.Parse(g.args)
	if o, ok := p.Last("-B -C --force-create"); ok {
		g.move(o.Value)
	}
}

func (g *command) updateRef() {
	if p := (program.Flags{Value: "-m", Plain: "--stdin", Abbreviated: true}).Parse(g.args); p.Has("--stdin") {
		g.moveListed("update create delete symref-update symref-create symref-delete")
	} else {
		g.move(operand(p, 0))
	}
}

// moveListed reads the lines of stdin that are one of verbs and then a ref.
func (g *command) moveListed(verbs string) {
	for line := range strings.FieldsFuncSeq(string(g.call.Stdin), func(r rune) bool { return r == '\n' || r == 0 }) {
		verb, rest, _ := word(line).Cut(" ")
		name, _, _ := rest.Cut(" ")
		switch {
		case !verb.Known():
			g.report.AddUnknown(g.call)
		case program.Listed(verbs, verb):
			g.move(word(strings.Trim(string(name), `"`)))
		}
	}
}

func (g *command) parseSymbolicRef() (name word, writes bool) {
	p := program.Flags{Value: "-m", Plain: "--delete", Abbreviated: true}.Parse(g.args)
	return operand(p, 0), len(p.Operands) > 1 || p.Has("-d --delete")
}

func (g *command) symbolicRef() {
	if name, writes := g.parseSymbolicRef(); writes {
		g.move(name)
	}
}

// moveTips states that the branches at which ranges of revisions end are rewritten.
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
	g.runNamed(p.Values(scripts)...)
	g.moveTips(p.Operands)
}

// filterRepo rewrites every branch unless it is told which.
func (g *command) filterRepo() {
	switch i := slices.Index(g.args, "--refs"); {
	case program.Flags{}.Parse(g.args).Has("--analyze --dry-run --version -h --help"):
	case i >= 0:
		g.moveTips(g.args[i+1:])
	default:
		g.move(allBranches)
	}
}
