package config

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// The kinds of forge. Forgejo counts as Gitea.
const (
	GitHub = "github"
	Gitea  = "gitea"
	GitLab = "gitlab"
)

// Merge says when the gateway merges a pull request on a forge.
type Merge struct {
	// Checks are the checks that must succeed. Without a `merge` block nothing merges, and GitLab cannot have one. The
	// default is required in `merge`.
	Checks []string `mapstructure:"checks"`
	// Reviewers are the accounts whose reviews count.
	//
	// Letter case does not matter.
	Reviewers []string `mapstructure:"reviewers"`
	// Approvals is how many of them must approve.
	//
	// It is not nil once loaded.
	Approvals *int `mapstructure:"approvals"`
	// Method is `merge`, `squash` or `rebase`.
	Method string `mapstructure:"method"`
	// ProtectedPaths are paths or globs where a change also needs an operator's approval. The default is the forge's
	// workflow directories, also for `[]`.
	ProtectedPaths []string `mapstructure:"protected_paths"`
}

func (m *Merge) normalize(at keyPath, kind string) {
	if kind == GitLab {
		at.errorf("merging is not supported on GitLab: remove this block")
		return
	}
	at.key("method").oneOf(&m.Method, "merge", "merge", "squash", "rebase")
	if len(m.Checks) == 0 || slices.Contains(m.Checks, "") {
		at.key("checks").errorf("name each check that must succeed before a merge, such as ci/test")
	}
	distinct := map[string]bool{}
	for i, name := range m.Reviewers {
		m.Reviewers[i] = strings.TrimPrefix(name, "@")
		if m.Reviewers[i] == "" || strings.ContainsAny(name, "/*, ") {
			at.key("reviewers").errorf("%q is not the name of one account; teams and globs are not supported", name)
		}
		distinct[strings.ToLower(m.Reviewers[i])] = true
	}
	if m.Approvals == nil {
		m.Approvals = new(1)
	}
	switch {
	case *m.Approvals < 0:
		at.key("approvals").errorf("cannot be negative")
	case *m.Approvals > len(distinct):
		at.key("reviewers").errorf("name the accounts whose approval counts: a merge needs %d, and %d are listed", *m.Approvals, len(distinct))
	}
	if len(m.ProtectedPaths) == 0 {
		m.ProtectedPaths = []string{".github/workflows"}
		if kind == Gitea {
			m.ProtectedPaths = append(m.ProtectedPaths, ".gitea/workflows", ".forgejo/workflows")
		}
	}
	for i, glob := range m.ProtectedPaths {
		m.ProtectedPaths[i] = strings.Trim(strings.TrimPrefix(glob, "./"), "/")
		if m.ProtectedPaths[i] == "" || !doublestar.ValidatePattern(glob) {
			at.key("protected_paths").item(i).errorf("%q is not a path in the repository or a glob, such as deploy/**", glob)
		}
	}
}
