package git

import (
	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

func (g *command) subtree() {
	p := program.Flags{Value: "-P -m -b --prefix --message --branch --annotate --onto", Abbreviated: true}.Parse(g.args)
	if wantsHelp(p) {
		return
	}
	switch verb := operand(p, 0); {
	case verb == "push":
		g.args = operandsAfter(p, 1)
		g.push()
	case verb == "merge" || verb == "pull":
		g.addMerges(operandsAfter(p, max(1, len(p.Operands)-1)))
	case !verb.Known():
		g.report.AddUnknown(g.call)
	}
	g.move(p.Values("-b --branch")...)
}

// svnOrP4 reads git svn and git p4, which publish to another kind of server.
func (g *command) svnOrP4() {
	if p := (program.Flags{}).Parse(g.args); program.InList("dcommit set-tree commit-diff submit", operand(p, 0)) && !wantsHelp(p) {
		g.report.Add(fact.Push{Bare: true})
	}
}

func (g *command) flow() {
	p := program.Flags{}.Parse(g.args)
	for _, verb := range []word{operand(p, 0), operand(p, 1)} {
		switch {
		case wantsHelp(p):
		case verb == "publish":
			g.report.Add(fact.Push{Bare: true})
		case verb == "finish":
			g.addMerges(nil)
			if p.Has("-p --push") {
				g.report.Add(fact.Push{Bare: true})
			}
		}
	}
}

// hub reads the subcommands that hub adds. Those that gh also has are read as gh's.
func (g *command) hub(name string) {
	switch {
	case g.call.Name() != "hub":
	case name != "pull-request":
		g.report.ReadOnly = true // hub itself does nothing beyond the gh command
		g.runCommand(append([]word{"gh", word(name)}, g.args...))
	case program.Flags{Value: "-m -F -b -h -r -a -M -l -i --message"}.Parse(g.args).Has("-p --push"):
		g.report.Add(fact.Push{Bare: true})
	}
}
