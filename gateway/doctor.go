package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
)

const (
	// doctorPatience is for one sandbox, or one forge.
	doctorPatience = 30 * time.Second
	doctorAtOnce   = 16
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

// Doctor checks the sandboxes with these names, or all, if the caller is an
// operator. It wakes none, and keeps none from being idle.
func (c *Caller) Doctor(ctx context.Context, names []string) (Diagnosis, error) {
	if !c.client.Operator {
		return Diagnosis{}, fault.New(fault.Forbidden, "only an operator can check sandboxes, and client %s is not one", c.Name())
	}
	sandboxes, err := c.pick(names)
	if err != nil {
		return Diagnosis{}, err
	}
	d := Diagnosis{Sandboxes: make([]Checkup, len(sandboxes))}
	forges := forgeChecks{}
	var checking errgroup.Group
	checking.SetLimit(doctorAtOnce)
	for i, s := range sandboxes {
		own := forges.of(ctx, s)
		checking.Go(func() error {
			checks := s.examine(ctx)
			for _, check := range own {
				checks = append(checks, check())
			}
			d.Sandboxes[i] = Checkup{Name: s.settings.Name, Backend: s.backend.kind, Checks: checks}
			return context.Cause(ctx)
		})
	}
	err = checking.Wait()
	d.OK = !slices.ContainsFunc(d.Sandboxes, func(s Checkup) bool {
		return slices.ContainsFunc(s.Checks, func(check Check) bool { return check.Outcome == CheckFailed })
	})
	return d, err
}

func (c *Caller) pick(names []string) (picked []*sandbox, err error) {
	if len(names) == 0 {
		return c.reachable(), nil
	}
	for _, name := range names {
		if name == "" {
			return nil, fault.New(fault.BadInput, "a sandbox's name is empty: give a name, or none to check them all")
		}
		a, err := c.Sandbox(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(picked, a.sandbox) {
			picked = append(picked, a.sandbox)
		}
	}
	return picked, nil
}

// forgeChecks asks each entry under forges once, however many sandboxes share it.
type forgeChecks map[string]func() Check

func (known forgeChecks) of(ctx context.Context, s *sandbox) (checks []func() Check) {
	for _, f := range s.terms.Load().forges {
		key := fmt.Sprintf("%q", f)
		if known[key] == nil {
			known[key] = sync.OnceValue(func() Check { return checkForge(ctx, f) })
		}
		checks = append(checks, known[key])
	}
	return checks
}

func (s *sandbox) examine(ctx context.Context) []Check {
	ctx, cancel := context.WithTimeoutCause(ctx, doctorPatience, fmt.Errorf("no answer in %v", doctorPatience))
	defer cancel()
	runner, reachable := s.reach(ctx)
	checks := []Check{reachable}
	if runner != nil {
		checks = append(checks, s.checkInside(ctx, runner)...)
	}
	checks = append(checks, s.checkPolicy())
	for i := range checks {
		// Much of it is the runner's word.
		checks[i].Detail = fmt.Sprintf("%.2000s", s.secrets.Text(checks[i].Detail))
	}
	return checks
}

// reach connects again to a sandbox that is down, unless that would start its container.
func (s *sandbox) reach(ctx context.Context) (runner *link.Runner, _ Check) {
	const name = "reachable"
	err, remedy := s.origin.unusable, reachRemedies[s.backend.kind]
	switch {
	case err != nil:
		remedy = "Correct the configuration and start the gateway again, or run `sandgate sandbox rm " + s.settings.Name + "`."
	case s.made == nil:
		runner, err = s.link.Runner(ctx)
	default:
		s.link.Await(ctx)
		remedy = "Run `sandgate sandbox start " + s.settings.Name + "`."
		var state link.State
		if state, runner, err = s.link.State(); state == link.Stopped {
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
	"docker": "See that the engine and the container run, and check docker.host, docker.container and working_dir.",
	"ssh":    "See that the gateway's user can log in with ssh, and check the settings under ssh, and working_dir.",
	"local":  "See that working_dir exists and that this machine can isolate commands, or use a docker or ssh sandbox.",
}

func (s *sandbox) checkInside(ctx context.Context, runner *link.Runner) []Check {
	info := runner.Info
	probe, err := runner.Probe(ctx)
	if err != nil {
		return []Check{{"runner", CheckFailed, err.Error(), "Try again, and see that the sandbox is not short of memory or processes. If runner_path is set, mount the runner of this release."}}
	}
	checks := []Check{{"runner", CheckOK, fmt.Sprintf("%s, user %d:%d, shell %s", info.Platform, info.UID, info.GID, info.Shell), ""}}
	return slices.Concat(checks, checkLimitations(info), s.checkProtections(info), checkExposures(probe.Exposures), []Check{s.checkGit(probe)})
}
