package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

const strategyFlags = "-s -X --strategy --strategy-option"

func (g *command) merge() {
	p := program.Flags{
		Value:         strategyFlags + " -m -F --message --file --into-name --cleanup",
		OptionalValue: "-S", Bool: "--abort --quit --continue --no-abort --no-quit --no-continue", Abbreviated: true,
	}.Parse(g.args)
	// --continue only commits a merge that was already begun, as git commit would.
	if len(p.Operands) == 0 && enabled(p, "--continue", "--no-continue") {
		return
	}
	if !enabled(p, "--abort", "--no-abort") && !enabled(p, "--quit", "--no-quit") && !wantsHelp(p) {
		g.addMerges(p.Operands)
	}
}

// mergeStrategy reports a merge, unless git itself started the strategy, as for a cherry-pick.
func (g *command) mergeStrategy() {
	if !g.underGit() {
		g.addMerges(nil)
	}
}

func (g *command) addMerges(revisions []word) {
	if len(revisions) == 0 {
		revisions = []word{""}
	}
	for _, revision := range revisions {
		g.report.Add(fact.Merge{Ref: g.branchRef(branchOf(revision))})
	}
}

func (g *command) pull() {
	p := program.Flags{
		Value:         strategyFlags + " --cleanup " + fetchValueFlags,
		OptionalValue: "-S -r -j", Bool: "--ff --ff-only --no-ff --rebase --no-rebase --force", Abbreviated: true,
	}.Parse(g.args)
	if wantsHelp(p) {
		return
	}
	g.fetchInto(p)
	var sources []word
	for _, refspec := range operandsAfter(p, 1) {
		source, _, _ := trimForce(refspec).Cut(":")
		sources = append(sources, source)
	}
	rebases := g.settings.on("pull.rebase")
	rebase, rebaseGiven := p.Last("-r --rebase --no-rebase")
	if rebaseGiven {
		rebases = rebase.Name != "--no-rebase" && (rebase.Value == "" || !isFalse(rebase.Value))
	}
	forward, forwardGiven := p.Last("--ff --ff-only --no-ff")
	mode, _ := g.settings.last("pull.ff")
	onlyForward := forward.Name == "--ff-only" || mode == "only" && !forwardGiven && !rebaseGiven
	switch {
	case onlyForward && !isPath(operand(p, 0)):
	case rebases && len(sources) > 0:
		for _, source := range sources {
			if source == "HEAD" {
				source = "origin/HEAD"
			}
			g.rebaseOnto(source)
		}
	default:
		g.addMerges(sources)
	}
}

func (g *command) rebase() {
	const resumes = "--continue --abort --skip --quit --edit-todo --show-current-patch"
	p := program.Flags{
		Value:         strategyFlags + " -x -C --exec --onto --whitespace --empty",
		OptionalValue: "-S -r", Bool: resumes + " --root", Abbreviated: true,
	}.Parse(g.args)
	if p.Has(resumes) || wantsHelp(p) {
		return
	}
	base, branch := operand(p, 0), operand(p, 1)
	if p.Has("--root") {
		base, branch = "", base
	}
	base = p.ValueOr("--onto", base)
	for side := range strings.SplitSeq(string(base), "...") {
		g.rebaseOnto(word(side))
	}
	g.move(branch)
	g.runConfigured(p.Values("-x --exec")...)
}

func (g *command) rebaseOnto(revision word) {
	ref := g.checkedRef(branchOf(revision))
	// A remote's HEAD is its default branch.
	if name := trimRevisionSuffix(revision); program.InList(commonRemotes, name) || strings.HasSuffix(string(name), "/HEAD") {
		ref.Protected = g.call.Sandbox.MayProtect("", "")
	}
	g.report.Add(fact.Rebase{Ref: ref})
}

func (g *command) replay() {
	p := program.Flags{Value: "--onto --advance", Abbreviated: true}.Parse(g.args)
	for _, base := range p.Values("--onto") {
		g.rebaseOnto(base)
		g.moveTips(p.Operands)
	}
	g.move(p.Values("--advance")...)
}
