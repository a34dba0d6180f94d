// Package doctor checks that sandboxes work, and looks for what weakens their protections.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/link"
)

const (
	// checkTimeout is for one sandbox, or one forge.
	checkTimeout = 30 * time.Second
	maxParallel  = 16
)

// A Diagnosis is the outcome of checking sandboxes.
type Diagnosis struct {
	// OK is set unless a check failed.
	OK        bool      `json:"ok"`
	Sandboxes []Checkup `json:"sandboxes"`
}

// A Checkup is the checks of one sandbox.
type Checkup struct {
	Name    string  `json:"name"`
	Backend string  `json:"backend"`
	Checks  []Check `json:"checks"`
}

// A Check is one finding. It names variables and files, and never what they hold.
type Check struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
	// Remedy is set for every warning and failure.
	Remedy string `json:"remedy,omitempty"`
}

// An Outcome is how a check ended.
type Outcome string

// The outcomes.
const (
	CheckOK      Outcome = "ok"
	CheckWarning Outcome = "warn"
	CheckFailed  Outcome = "fail"
	CheckSkipped Outcome = "skip"
)

// Examine checks sandboxes. It wakes none, and keeps none from being idle.
func Examine(ctx context.Context, sandboxes []*sandbox.Sandbox) (Diagnosis, error) {
	d := Diagnosis{Sandboxes: make([]Checkup, len(sandboxes))}
	forges := forgeChecks{}
	var checking errgroup.Group
	checking.SetLimit(maxParallel)
	for i, s := range sandboxes {
		own := forges.of(ctx, s)
		checking.Go(func() error {
			checks := examine(ctx, s)
			for _, check := range own {
				checks = append(checks, check()...)
			}
			d.Sandboxes[i] = Checkup{Name: s.Name, Backend: s.Status().Backend, Checks: checks}
			return context.Cause(ctx)
		})
	}
	err := checking.Wait()
	d.OK = !slices.ContainsFunc(d.Sandboxes, func(s Checkup) bool {
		return slices.ContainsFunc(s.Checks, func(check Check) bool { return check.Outcome == CheckFailed })
	})
	return d, err
}

// forgeChecks asks each entry under forges once, however many sandboxes share it.
type forgeChecks map[string]func() []Check

func (known forgeChecks) of(ctx context.Context, s *sandbox.Sandbox) (checks []func() []Check) {
	for _, f := range s.Spec().Forges {
		key := fmt.Sprintf("%#v", f)
		if known[key] == nil {
			known[key] = sync.OnceValue(func() []Check { return checkToken(ctx, f) })
		}
		checks = append(checks, known[key])
	}
	return checks
}

func examine(ctx context.Context, s *sandbox.Sandbox) []Check {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("no answer in %v", checkTimeout))
	defer cancel()
	runner, reachable := reach(ctx, s)
	checks := []Check{reachable}
	if runner != nil {
		checks = append(checks, checkInside(ctx, s, runner)...)
	}
	checks = append(checks, checkPolicy(s))
	for i := range checks {
		// Much of the text comes from the untrusted runner.
		checks[i].Detail = fmt.Sprintf("%.2000s", s.Masker().Text(checks[i].Detail))
	}
	return checks
}

// reach connects again to a sandbox that is down, unless that would start its container.
func reach(ctx context.Context, s *sandbox.Sandbox) (runner *link.Runner, _ Check) {
	const name = "reachable"
	err, remedy := s.Spec().Unusable, reachRemedies[s.Status().Backend]
	switch {
	case err != nil:
		remedy = "Correct the configuration and start the gateway again, or run `sandgate sandbox rm " + s.Name + "`."
	case s.Spec().Provisioner == nil:
		runner, err = s.Link.Runner(ctx)
	default:
		s.Link.Await(ctx)
		remedy = "Run `sandgate sandbox start " + s.Name + "`."
		var state link.State
		if state, runner, err = s.Link.State(); state == link.Stopped {
			return nil, Check{name, CheckSkipped, "it is stopped, so nothing in it was checked", remedy}
		} else if state == link.Connecting {
			err = errors.New("it is still connecting")
		}
	}
	if err != nil {
		return nil, Check{name, CheckFailed, err.Error(), remedy}
	}
	return runner, Check{name, CheckOK, "working in " + runner.Info.WorkingDir, ""}
}

var reachRemedies = map[string]string{
	"docker":     "See that the engine and the container run, and check docker.host, docker.container and working_dir.",
	"kubernetes": "See that kubectl exec reaches the Pod with the same credentials, and check the settings under kubernetes, and working_dir.",
	"ssh":        "See that the gateway's user can log in with ssh, and check the settings under ssh, and working_dir.",
	"local":      "See that working_dir exists and that this machine can isolate commands, or use a docker or ssh sandbox.",
}

func checkInside(ctx context.Context, s *sandbox.Sandbox, runner *link.Runner) []Check {
	info := runner.Info
	probe, err := runner.Probe(ctx)
	if err != nil {
		return []Check{{"runner", CheckFailed, err.Error(), "Try again, and see that the sandbox is not short of memory or processes. If runner_path is set, mount the runner of this release."}}
	}
	checks := []Check{{"runner", CheckOK, fmt.Sprintf("%s, user %d:%d, shell %s", info.Platform, info.UID, info.GID, info.Shell), ""}}
	return slices.Concat(checks, checkLimitations(info), checkProtections(s, info), checkNetworkPolicy(ctx, s, runner), checkExposures(probe.Exposures), []Check{checkGit(s, probe)}, checkGitNeeds(probe), checkDefaultBranch(s, probe))
}
