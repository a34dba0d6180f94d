package sandbox

import "github.com/sandgate/sandgate/internal/wire"

// WarnOfOpenDefaultBranch logs a warning if protected_branches leaves out the default branch that a runner found.
func (s *Sandbox) WarnOfOpenDefaultBranch(info wire.Info) {
	if branch := info.DefaultBranch; branch != "" && !s.Spec().Policy.Protects(branch) {
		s.Log.Warn("the default branch is not protected: add it to policy.protected_branches", "branch", s.Masker().Text(branch))
	}
}
