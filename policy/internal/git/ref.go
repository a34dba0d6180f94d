package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// usualRemotes are taken for remotes. Nothing here tells another remote's name
// from the start of a branch's.
const usualRemotes = "origin upstream"

// fullRef spells a ref out, taking a short name for a branch's.
func fullRef(name word) word {
	switch {
	case name.HasPrefix("refs/") || name.HasPrefix("*"):
		return name
	case name.HasPrefix("heads/") || name.HasPrefix("tags/"):
		return "refs/" + name
	}
	return "refs/heads/" + name
}

// branchRef describes a local branch, given with or without refs/heads/.
func (g *command) branchRef(name word) fact.Ref {
	ref := fact.Ref{Scratch: g.localScratch()}
	if name == "" {
		return ref
	}
	name = fullRef(name)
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
	if !strings.HasPrefix("refs/heads/", prefix) {
		return false
	}
	for i := range len("refs/heads/") { // the suffix may begin inside refs/heads/
		if branch, ok := strings.CutPrefix(suffix, "refs/heads/"[i:]); ok && g.call.Site.Protects(branch) {
			return true
		}
	}
	return g.call.Site.MayProtect("", suffix)
}

// target is branchRef for a name on which the verdict hangs. It states so when
// the name is not known and could be protected.
func (g *command) target(name word) fact.Ref {
	if !name.Known() {
		parts := strings.Split(string(program.OneWord(name)), string(program.Unknown))
		prefix, suffix := parts[0], parts[len(parts)-1]
		if len(parts) == 1 || g.mayProtect(prefix, suffix) || g.mayProtect("refs/"+prefix, suffix) || g.mayProtect("refs/heads/"+prefix, suffix) {
			g.report.AddUnknown(g.call)
		}
	}
	return g.branchRef(name)
}

// branchOf returns the branch that a revision is counted from. A remote's
// branch stands for the local one of the same name.
func branchOf(revision word) word {
	revision = withoutSteps(revision)
	for _, remotes := range []string{"refs/remotes/", "remotes/"} {
		if revision.HasPrefix(remotes) {
			_, branch, _ := revision[len(remotes):].Cut("/")
			return branch
		}
	}
	if remote, branch, ok := revision.Cut("/"); ok && program.Listed(usualRemotes, remote) {
		return branch
	}
	if revision == "HEAD" || revision == "@" {
		return ""
	}
	return revision
}

// withoutSteps drops what walks back from a name: ~2, ^ or @{1}.
func withoutSteps(revision word) word {
	if i := strings.IndexAny(string(revision), "~^"); i >= 0 {
		revision = revision[:i]
	}
	revision, _, _ = revision.Cut("@{")
	return revision
}
