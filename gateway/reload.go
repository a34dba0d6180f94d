package gateway

import (
	"context"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// A ReloadReport says what a reload did. It names keys, such as sandboxes[box].env, and never their values.
type ReloadReport struct {
	// Changed are the keys and policy files whose new values are in force.
	Changed []string `json:"changed,omitempty"`
	// Reopened are the sandboxes whose runners were replaced, which ended their commands.
	Reopened []string `json:"reopened,omitempty"`
	// NeedNewSandbox are the keys of templates that only sandboxes made from now on will follow.
	NeedNewSandbox []string `json:"need_new_sandbox,omitempty"`
	// NeedRestart are the keys that keep their old values until the gateway starts again.
	NeedRestart []string `json:"need_restart,omitempty"`
	Warnings    []string `json:"warnings,omitempty"`
}

// Reload puts what load returns in force as a whole, or returns why not and
// changes nothing. When it returns nil, every runner judges by the new rules.
// It must not overlap Close.
func (g *Gateway) Reload(load func() (*config.Config, error)) error {
	_, err := g.reload(load)
	e := audit.Entry{Event: audit.Gateway, Op: "reload"}
	if err != nil {
		e.Error, e.Reason = string(fault.BadInput), err.Error()
	}
	g.calls.Recorder.Note(e)
	return err
}

// Reload is [Gateway.Reload] for an operator. It leaves NeedRestart to whoever wrote load.
func (c *Caller) Reload(ctx context.Context, load func() (*config.Config, error)) (report ReloadReport, err error) {
	err = c.caller().Do(ctx, nil, call.Op{
		Entry: audit.Entry{Event: audit.Gateway, Op: "reload"}, Who: call.Operator("reload the configuration"), Record: call.After,
		Run: func(_ context.Context, op *call.Call) (err error) {
			if report, err = c.gateway.reload(load); err != nil {
				op.Entry.Reason = err.Error()
				return fault.New(fault.BadInput, "the configuration was not reloaded, and the old one stays in force:\n%v", err)
			}
			return nil
		},
	})
	return report, err
}

func (g *Gateway) reload(load func() (*config.Config, error)) (report ReloadReport, err error) {
	old, specs := g.sandboxes.Config(), map[*sandbox.Sandbox]*sandbox.Spec{}
	for _, s := range g.sandboxes.All() {
		specs[s] = s.Spec()
	}
	var use func()
	cfg, err := load()
	if err == nil {
		use, err = g.prepare(cfg)
	}
	if err == nil {
		err = g.sandboxes.Reload(cfg, use)
	}
	if err != nil {
		g.calls.Metrics.Reloads.WithLabelValues(string(fault.BadInput)).Inc()
		return report, err
	}
	g.signIns.Prune()
	g.calls.Metrics.Reloads.WithLabelValues(metrics.OK).Inc()
	difference := cfg.Diff(old)
	report = ReloadReport{Changed: difference.Changed, NeedNewSandbox: difference.ForNewSandboxes, Warnings: cfg.Warnings}
	for _, s := range g.sandboxes.All() {
		if was := specs[s]; was != nil && !s.Spec().SharesRunner(was) {
			report.Reopened = append(report.Reopened, s.Name)
		} else if _, runner, _ := s.Link.State(); runner != nil {
			s.WarnOfOpenDefaultBranch(runner.Info)
		}
	}
	return report, nil
}
