package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// commonRemotes are assumed to be remotes. Any other name before a slash is taken
// as part of a branch name, since the repository's configuration is not available.
const commonRemotes = "origin upstream"

// fullRef returns the full name of a ref. It assumes that a short name is a branch.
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
	ref := fact.Ref{Scratch: g.exemptLocally()}
	if name == "" {
		return ref
	}
	name = fullRef(name)
	ref.Name = name.String()
	if prefix, suffix, wild := strings.Cut(string(name), "*"); wild {
		ref.Protected = g.mayProtect(prefix, suffix)
	} else if branch, ok := strings.CutPrefix(string(name), "refs/heads/"); ok && name.Known() {
		ref.Protected = g.call.Sandbox.Protects(branch)
	}
	return ref
}

// mayProtect reports whether a full ref with this prefix and suffix could be a protected branch.
func (g *command) mayProtect(prefix, suffix string) bool {
	if rest, ok := strings.CutPrefix(prefix, "refs/heads/"); ok {
		return g.call.Sandbox.MayProtect(rest, suffix)
	}
	if !strings.HasPrefix("refs/heads/", prefix) {
		return false
	}
	for i := range len("refs/heads/") { // the suffix may begin inside refs/heads/
		if branch, ok := strings.CutPrefix(suffix, "refs/heads/"[i:]); ok && g.call.Sandbox.Protects(branch) {
			return true
		}
	}
	return g.call.Sandbox.MayProtect("", suffix)
}

// checkedRef is like branchRef, but also reports an unknown word if name is
// partly unknown and could be a protected branch.
func (g *command) checkedRef(name word) fact.Ref {
	if !name.Known() {
		parts := strings.Split(string(program.OneWord(name)), string(program.Unknown))
		prefix, suffix := parts[0], parts[len(parts)-1]
		if len(parts) == 1 || g.mayProtect(prefix, suffix) || g.mayProtect("refs/"+prefix, suffix) || g.mayProtect("refs/heads/"+prefix, suffix) {
			g.report.AddUnknown(g.call)
		}
	}
	return g.branchRef(name)
}

// branchOf returns the branch that a revision is based on: main for main~2 or origin/main.
func branchOf(revision word) word {
	revision = trimRevisionSuffix(revision)
	for _, remotes := range []string{"refs/remotes/", "remotes/"} {
		if revision.HasPrefix(remotes) {
			_, branch, _ := revision[len(remotes):].Cut("/")
			return branch
		}
	}
	if remote, branch, ok := revision.Cut("/"); ok && program.InList(commonRemotes, remote) {
		return branch
	}
	if revision == "HEAD" || revision == "@" {
		return ""
	}
	return revision
}

// trimRevisionSuffix removes a suffix such as ~2, ^ or @{1}.
func trimRevisionSuffix(revision word) word {
	if i := strings.IndexAny(string(revision), "~^"); i >= 0 {
		revision = revision[:i]
	}
	revision, _, _ = revision.Cut("@{")
	return revision
}
