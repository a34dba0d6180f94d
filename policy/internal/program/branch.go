package program

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Protects reports whether branch, a name without refs/heads/, is protected.
func (s *Sandbox) Protects(branch string) bool {
	return slices.ContainsFunc(s.ProtectedBranches, func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, branch)
	})
}

// MayProtect reports whether a name that begins with prefix and ends with
// suffix could be that of a protected branch.
func (s *Sandbox) MayProtect(prefix, suffix string) bool {
	return slices.ContainsFunc(s.ProtectedBranches, func(glob string) bool {
		i := strings.IndexAny(glob, `*?[{\`)
		if i < 0 {
			return strings.HasPrefix(glob, prefix) && strings.HasSuffix(glob[len(prefix):], suffix)
		}
		return strings.HasPrefix(glob[:i], prefix) || strings.HasPrefix(prefix, glob[:i])
	})
}
