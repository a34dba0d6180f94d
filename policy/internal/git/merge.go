package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

const strategyFlags = "-s -X --strategy --strategy-option"

func (g *command) merge() {
	p := program.Flags{
		Value:    strategyFlags + " -m -F --message --file --into-name --cleanup",
		Attached: "-S", Plain: "--abort --quit", Abbreviated: true,
	}.Parse(g.args)
	if !p.Has("--abort --quit") {
		g.addMerges(p.Operands)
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
		Value:    strategyFlags + " " + fetchValueFlags,
		Attached: "-S -r", Plain: "--ff --ff-only --no-ff --rebase --no-rebase", Abbreviated: true,
	}.Parse(g.args)
	g.fetchInto(p)
	var sources []word
	for _, refspec := range after(p, 1) {
		source, _, _ := word(strings.TrimPrefix(string(refspec), "+")).Cut(":")
		sources = append(sources, source)
	}
	forward, _ := p.Last("--ff --ff-only --no-ff")
	rebase, given := p.Last("-r --rebase --no-rebase")
	switch {
	case forward.Name == "--ff-only" && !isPath(operand(p, 0)):
	case given && rebase.Name != "--no-rebase" && rebase.Value != "false" && len(sources) > 0:
		for _, source := range sources {
			g.report.Add(fact.Rebase{Ref: g.target(source)})
		}
	default:
		g.addMerges(sources)
	}
}

func (g *command) rebase() {
	const resumes = "--continue --abort --skip --quit --edit-todo --show-current-patch"
	p := program.Flags{
		Value:    strategyFlags + " -x -C --exec --onto --whitespace --empty",
		Attached: "-S -r", Plain: resumes + " --root", Abbreviated: true,
	}.Parse(g.args)
	if p.Has(resumes) {
		return
	}
	base, branch := operand(p, 0), operand(p, 1)
	if p.Has("--root") {
		base, branch = "", base
	}
	if onto, ok := p.Last("--onto"); ok {
		base = onto.Value
	}
	for side := range strings.SplitSeq(string(base), "...") {
		g.report.Add(fact.Rebase{Ref: g.target(branchOf(word(side)))})
	}
	g.move(branch)
	for _, o := range p.Options {
		if program.Listed("-x --exec", o.Name) {
			g.runScript(o.Value, nil)
		}
	}
}
