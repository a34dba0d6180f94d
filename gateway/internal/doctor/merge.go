package doctor

import (
	"context"
	"fmt"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/internal/config"
)

// checkToken checks that a forge's token can do what its settings need.
func checkToken(ctx context.Context, f config.Forge) []Check {
	push := checkForge(ctx, f)
	if f.Merge == nil || push.Outcome == CheckFailed {
		return []Check{push}
	}
	return append([]Check{push}, checkMerge(ctx, f)...)
}

func checkMerge(ctx context.Context, f config.Forge) (checks []Check) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	add := func(outcome Outcome, detail, remedy string) {
		checks = append(checks, Check{"merge", outcome, fmt.Sprintf("%s: %.2000s", f.URL, detail), remedy})
	}
	trial, err := egress.TryMerge(ctx, f)
	if err != nil {
		add(CheckFailed, err.Error(), "Check the forge's token and ca_file.")
		return checks
	}
	for _, p := range trial.Problems {
		if p.Warning {
			add(CheckWarning, p.Detail, p.Remedy)
		} else {
			add(CheckFailed, p.Detail, p.Remedy)
		}
	}
	if trial.Repository == "" {
		add(CheckWarning, "no repository was tried, since only globs are listed", "Name one repository in full under repositories.")
	} else if len(checks) == 0 {
		add(CheckOK, trial.Account+" can read the checks and reviews of "+trial.Repository, "")
	}
	return checks
}
