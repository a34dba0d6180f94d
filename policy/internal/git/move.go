package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

const fetchValueFlags = "-j -o --jobs --depth --deepen --shallow-since --shallow-exclude --refmap --upload-pack --server-option --negotiation-tip --filter"

// move states that the branch is set, renamed or deleted.
func (g *command) move(branch word) {
	if branch != "" {
		g.report.Add(fact.MoveRef{Ref: g.target(branch)})
	}
}

func (g *command) parseFetch() program.Parsed {
	return program.Flags{Value: fetchValueFlags, Abbreviated: true}.Parse(g.args)
}

func (g *command) fetch() { g.fetchInto(g.parseFetch()) }

// fetchInto states the local refs that refspecs write. Catching a branch up
// with the remote's branch of the same name is not a move.
func (g *command) fetchInto(p program.Parsed) {
	for _, refspec := range after(p, 1) {
		source, destination, _ := refspec.Cut(":")
		if source != destination || isPath(operand(p, 0)) || p.Has("-f --force") {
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
		Attached: "-t", Plain: "--force --delete --move --copy --list --remotes", Abbreviated: true,
	}.Parse(g.args)
}

func (g *command) branch() {
	p := g.parseBranch()
	switch {
	case len(p.Operands) == 0 || p.Has("-r --remotes"):
	case p.Has("-d -D --delete -m -M --move"):
		for _, name := range p.Operands {
			g.move(name)
		}
	case p.Has("-c -C --copy"):
		g.move(p.Operands[len(p.Operands)-1])
	case p.Has("-f --force"):
		g.move(p.Operands[0])
	}
}

// resetOnSwitch reads the options that reset a branch as it is checked out.
func (g *command) resetOnSwitch() {
	p := program.Flags{Value: "-b -B -c -C --create --force-create --orphan", Plain: "--force", Abbreviated: true}.Parse(g.args)
	if o, ok := p.Last("-B -C --force-create"); ok {
		g.move(o.Value)
	}
}

func (g *command) updateRef() {
	p := program.Flags{Value: "-m", Plain: "--stdin", Abbreviated: true}.Parse(g.args)
	if !p.Has("--stdin") {
		g.move(operand(p, 0))
		return
	}
	if !g.call.Stdin.Known() || p.Has("-z") {
		g.report.AddUnknown(g.call)
	}
	for line := range strings.Lines(string(g.call.Stdin)) {
		if fields := strings.Fields(line); len(fields) > 1 && !program.Listed("verify option", fields[0]) {
			g.move(word(strings.Trim(fields[1], `"`)))
		}
	}
}
