package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

func (g *command) push() {
	p := program.Flags{
		Value:       "-o --push-option --repo --receive-pack --exec --recurse-submodules",
		Plain:       "--all --branches --mirror --tags --follow-tags --delete --prune --force --force-with-lease",
		Abbreviated: true,
	}.Parse(g.args)
	repository, refspecs := operand(p, 0), after(p, 1)
	if o, ok := p.Last("--repo"); ok && repository == "" {
		repository = o.Value
	}
	base := fact.Push{Repository: repository.String(), Force: p.Has("-f --force --force-with-lease"), Delete: p.Has("-d --delete")}
	// A named remote could lead anywhere, so only a path can be scratch.
	local := word(strings.TrimPrefix(string(repository), "file://"))
	scratch := (local.HasPrefix("/") || local.HasPrefix(".")) && g.isScratch(local) && g.inScratch()
	add := func(push fact.Push) {
		push.Scratch = scratch
		g.report.Add(push)
	}
	if repository.Has(program.Spread) {
		g.report.AddUnknown(g.call)
	}
	switch {
	case p.Has("--all --branches --mirror"):
		add(g.destination(base, "refs/heads/*"))
	case len(refspecs) == 0 && !p.Has("--tags"):
		add(g.destination(base, "HEAD"))
	}
	if p.Has("--tags --follow-tags --mirror") {
		add(g.destination(base, "refs/tags/*"))
	}
	for i := 0; i < len(refspecs); i++ {
		refspec := refspecs[i]
		if refspec == "tag" && i+1 < len(refspecs) {
			i++
			refspec = "refs/tags/" + refspecs[i]
		}
		push := g.destination(base, refspec)
		push.Delete = push.Delete || p.Has("--prune") && refspec.Has("*")
		add(push)
	}
}

// destination completes push with the remote ref that refspec updates.
func (g *command) destination(push fact.Push, refspec word) fact.Push {
	if refspec.HasPrefix("+") {
		push.Force, refspec = true, refspec[1:]
	}
	source, destination := refspec, refspec
	colon := strings.LastIndexByte(string(refspec), ':')
	if colon >= 0 {
		source, destination = refspec[:colon], refspec[colon+1:]
	}
	switch {
	case refspec == ":": // every branch that both sides have
		destination = "refs/heads/*"
	case destination == "HEAD" || destination == "@" || destination == "" || destination.Has("@{"):
		push.Bare = true
		return push
	case source == "":
		push.Delete = true
	case source.HasPrefix("refs/tags/") && !destination.HasPrefix("refs/"):
		push.Tag = true
	}
	if !refspec.Known() && (colon < 0 || refspec.Has(program.Spread)) { // it may hold a colon of its own
		g.report.AddUnknown(g.call)
	}
	push.Ref = g.target(destination)
	push.Tag = push.Tag || strings.HasPrefix(push.Name, "refs/tags/")
	return push
}

func (g *command) subtree() {
	p := program.Flags{Value: "-P -m -b --prefix --message --branch --annotate --onto", Abbreviated: true}.Parse(g.args)
	switch operand(p, 0) {
	case "push":
		g.args = after(p, 1)
		g.push()
	case "merge", "pull":
		g.report.Add(fact.Merge{Ref: g.branchRef(branchOf(p.Operands[len(p.Operands)-1]))})
	}
}
