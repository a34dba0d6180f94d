package sandbox

import (
	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/mask"
)

// Approvals returns the gateway's store of approvals.
func (s *Sandbox) Approvals() *approvals.Store { return s.services.Approvals }

// ForApprovals returns what that store needs to know of s.
func (s *Sandbox) ForApprovals() approvals.Sandbox {
	spec := s.Spec()
	return approvals.Sandbox{Label: s.Label(), Target: spec.lockTarget(), Recorder: s.Recorder, HideSecrets: func(text string) string {
		s.services.Tokens.Refresh()
		// The agent that wrote the text can read it back.
		text = mask.Masker{&s.services.Tokens.Set}.Whole(text)
		return audit.HideCredentials(mask.Masker{&s.secrets.configured, &s.secrets.environmentWords}.Text(text), spec.SecretEnv)
	}}
}

// recordMasker hides the gateway's tokens, and those secrets of the sandbox that an agent cannot choose.
func (s *Sandbox) recordMasker() mask.Masker {
	return mask.Masker{&s.services.Tokens.Set, &s.secrets.configured, &s.secrets.environmentWords}
}
