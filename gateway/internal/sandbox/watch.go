package sandbox

import (
	"context"
	"slices"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/memo"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/wire"
)

// OperatorMasker hides both what the sandbox's clients may not see and what the record leaves out.
func (s *Sandbox) OperatorMasker() mask.Masker { return slices.Concat(s.Masker(), s.recordMasker()) }

// MaskForOperator hides the secrets in text and, as the record does, whatever has the form of a credential.
func (s *Sandbox) MaskForOperator(text string) string {
	return audit.HideCredentials(s.OperatorMasker().Text(text), s.Spec().SecretEnv)
}

// A probe is a runner's answer about what its sandbox exposes.
type probe struct {
	exposures []wire.Exposure
	err       error
}

// Exposures returns the credentials and sockets that runner found in the last ten minutes.
// It waits only a moment for an answer, and does not count as a use of the sandbox.
func (s *Sandbox) Exposures(ctx context.Context, runner *link.Runner) (_ []wire.Exposure, current bool, _ error) {
	p, current := s.probe.Get(ctx, memo.Refresh[*link.Runner, probe]{
		Now: s.services.Clock.Now(), Key: runner, MaxAge: 10 * time.Minute, Wait: 50 * time.Millisecond,
		Fetch: func(ctx context.Context, _ probe) probe {
			found, err := runner.Probe(ctx)
			return probe{found.Exposures, err}
		},
	})
	return p.exposures, current, p.err
}
