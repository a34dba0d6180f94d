package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/sandgate/sandgate/gateway/internal/sandbox"
)

// Protections makes the checks of what protects a sandbox and what weakens that, cheaply enough to be
// repeated. It connects to nothing. current is false while the runner is still looking for credentials.
func Protections(ctx context.Context, s *sandbox.Sandbox) (checks []Check, current bool) {
	checks, current = []Check{checkPolicy(s)}, true
	if _, runner, _ := s.Link.State(); runner != nil {
		checks = slices.Concat(checks, checkProtections(s, runner.Info), checkLimitations(runner.Info))
		exposures, answered, err := s.Exposures(ctx, runner)
		if current = answered; err != nil {
			checks = append(checks, Check{"credentials", CheckWarning, "the runner did not look for any: " + err.Error(), "Run `sandgate doctor`."})
		} else if answered || len(exposures) > 0 {
			checks = append(checks, checkExposures(exposures)...)
		}
	}
	for i := range checks {
		checks[i].Detail = fmt.Sprintf("%.2000s", s.OperatorMasker().Text(checks[i].Detail))
	}
	return checks, current
}
