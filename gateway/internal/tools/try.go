package tools

import (
	"context"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

const (
	maxTrialBytes = 64 << 10
	maxTrialSteps = 100
	// verdictAsk is the verdict on a command that would wait for an approval.
	verdictAsk = "ask"
)

// A Trial is a command to be judged and not run.
type Trial struct {
	Command string `json:"command"`
	// Cwd is the workspace if it is empty, and Client is the caller.
	Cwd    string `json:"cwd,omitempty"`
	Client string `json:"client,omitempty"`
}

// A Ruling is a verdict with the rule that gave it.
type Ruling struct {
	// Verdict is allow, deny, ask or log_only.
	Verdict string `json:"verdict"`
	Rule    string `json:"rule,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Command is the part that the rule applied to.
	Command string `json:"command,omitempty"`
}

// A Judgment is what a sandbox's policy says of a Trial.
type Judgment struct {
	Ruling
	Locked bool `json:"locked"`
	// Steps are the first commands that were found in it.
	Steps []Ruling `json:"steps,omitempty"`
}

// Try judges a command as sandbox_bash would. checkClient returns why there is no client of a name, or nil.
func (a Access) Try(ctx context.Context, trial Trial, checkClient func(name string) error) (j Judgment, err error) {
	cmd := &command{script: trial.Command, cwd: trial.Cwd}
	err = a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Check, Tool: toolBash, Command: trial.Command, Cwd: trial.Cwd},
		Who:   call.Operator("try a command against the policy"), Record: call.After,
		Decide: func(_ context.Context, c *call.Call) error {
			switch {
			case strings.TrimSpace(trial.Command) == "":
				return fault.New(fault.BadInput, "give a command to try")
			case len(trial.Command) > maxTrialBytes:
				return fault.New(fault.TooLarge, "the command is over the limit of %d KiB", maxTrialBytes>>10)
			case trial.Client != "":
				if err := checkClient(trial.Client); err != nil {
					return err
				}
				c.Client.Name = trial.Client // The policy sees this name, and the record has the operator's already.
			}
			return cmd.check()
		},
		Run: func(ctx context.Context, c *call.Call) (err error) {
			if err = c.Connect(ctx); err == nil {
				j, err = cmd.try(ctx, c)
			}
			return err
		},
	})
	return j, err
}

func (cmd *command) try(ctx context.Context, c *call.Call) (Judgment, error) {
	d, err := cmd.judge(ctx, c)
	if err != nil {
		return Judgment{}, err
	}
	asked := map[string]bool{}
	for _, rule := range d.HeldRules() {
		asked[rule] = true
	}
	spec, masker := c.Sandbox.Spec(), c.Sandbox.Masker()
	hide := func(text string) string { return audit.HideCredentials(masker.Text(text), spec.SecretEnv) }
	ruling := func(v policy.Verdict) Ruling {
		r := Ruling{Verdict: audit.Deny, Rule: v.Rule, Reason: hide(v.Reason), Command: hide(v.Command)}
		switch {
		case v.Allowed:
			r.Verdict = audit.Allow
		case asked[v.Rule]:
			r.Verdict = verdictAsk
		case spec.LogOnly():
			r.Verdict = audit.LogOnly
		}
		return r
	}
	if len(d.Held) > 0 {
		d.Verdict = d.Held[0]
	}
	set, scope := c.Policy()
	j := Judgment{Ruling: ruling(d.Verdict), Locked: scope.Locked}
	steps := set.Explain(cmd.forPolicy(c, scope, &runnerFiles{ctx: ctx, runner: c.Runner}))
	for _, step := range steps[:min(len(steps), maxTrialSteps)] {
		j.Steps = append(j.Steps, ruling(step))
	}
	return j, nil
}
