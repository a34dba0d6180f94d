package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// branchRef describes a local branch, given with or without refs/heads/.
func (g *command) branchRef(name word) fact.Ref {
	ref := fact.Ref{Scratch: g.inScratch()}
	if name == "" {
		return ref
	}
	switch {
	case name.HasPrefix("heads/") || name.HasPrefix("tags/"):
		name = "refs/" + name
	case !name.HasPrefix("refs/"):
		name = "refs/heads/" + name
	}
	ref.Name = name.String()
	if prefix, suffix, wild := strings.Cut(string(name), "*"); wild {
		ref.Protected = g.mayProtect(prefix, suffix)
	} else if branch, ok := strings.CutPrefix(string(name), "refs/heads/"); ok && name.Known() {
		ref.Protected = g.call.Site.Protects(branch)
	}
	return ref
}

// mayProtect reports whether a full ref with these ends could be a protected branch.
func (g *command) mayProtect(prefix, suffix string) bool {
	if rest, ok := strings.CutPrefix(prefix, "refs/heads/"); ok {
		return g.call.Site.MayProtect(rest, suffix)
	}
	return strings.HasPrefix("refs/heads/", prefix)
}

// target is branchRef for a name on which the verdict hangs. It states so when
// the name is not known and could be protected.
func (g *command) target(name word) fact.Ref {
	if !name.Known() {
		prefix, _, _ := name.Cut(string(program.Unknown))
		if name.Has(program.Spread) || g.mayProtect(string(prefix), "") || g.mayProtect("refs/heads/"+string(prefix), "") {
			g.report.AddUnknown(g.call)
		}
	}
	return g.branchRef(name)
}

// branchOf returns the branch that a revision is counted from. A remote's
// branch stands for the local one of the same name.
func branchOf(revision word) word {
	if i := strings.IndexAny(string(revision), "~^"); i >= 0 {
		revision = revision[:i]
	}
	revision, _, _ = revision.Cut("@{")
	for _, remotes := range []string{"refs/remotes/", "remotes/"} {
		if revision.HasPrefix(remotes) {
			_, branch, _ := revision[len(remotes):].Cut("/")
			return branch
		}
	}
	// Nothing here tells another remote's name from the start of a branch's.
	if remote, branch, ok := revision.Cut("/"); ok && program.Listed("origin upstream", remote) {
		return branch
	}
	if revision == "HEAD" || revision == "@" {
		return ""
	}
	return revision
}

// operand returns the i-th operand, or nothing.
func operand(p program.Parsed, i int) word {
	if i < len(p.Operands) {
		return p.Operands[i]
	}
	return ""
}

// after returns the operands that follow the first n.
func after(p program.Parsed, n int) []word { return p.Operands[min(n, len(p.Operands)):] }
