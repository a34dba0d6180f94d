package call

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/clients"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
	"github.com/sandgate/sandgate/policy"
)

const secret = "configured-secret"

// newCaller returns a caller and a sandbox without a runner. Their record is written by write.
func newCaller(t *testing.T, write func(*audit.Entry) error) (Caller, *sandbox.Sandbox) {
	dir, err := state.Open(filepath.Join(t.TempDir(), "state"))
	if err != nil {
		t.Fatal(err)
	}
	log, m, clock := events.NewLog(write), metrics.New(nil), clockwork.NewRealClock()
	t.Cleanup(log.Close)
	s := sandbox.New(&sandbox.Services{
		Dir: dir, Log: slog.New(slog.DiscardHandler), Clock: clock, Tokens: &clients.Tokens{}, Events: log, Metrics: m,
		NewGuard: func(*sandbox.Sandbox) egress.Guard { return struct{ egress.Guard }{} },
	}, "box", sandbox.Origin{})
	cfg := &config.Config{Clients: []config.Client{{Name: "agent"}}, Limits: config.Limits{MaxConcurrentCalls: 2, MaxCallsPerSecond: 99}}
	settings := config.Sandbox{Local: &config.Local{Unconfined: true}}
	settings.Env, settings.SecretEnv = []string{"KEY=" + secret}, []string{"KEY"}
	spec, err := s.Prepare(sandbox.Spec{Config: cfg, Sandbox: settings})
	if err != nil {
		t.Fatal(err)
	}
	s.Apply(spec)
	limiter := &clients.Limiter{Metrics: m}
	limiter.Apply(cfg)
	return Caller{&Services{limiter, s.Recorder, m, clock}, cfg.Clients[0], "http"}, s
}

func TestTheStepsOfACall(t *testing.T) {
	for name, tc := range map[string]struct {
		change       func(*Caller, *Op)
		full, failed bool
		want         string
	}{
		"allowed":      {func(*Caller, *Op) {}, false, false, "decide call run result"},
		"not admitted": {func(c *Caller, _ *Op) { c.Limiter.Drain() }, false, true, "refused"},
		"urgent":       {func(c *Caller, op *Op) { c.Limiter.Drain(); c.Client.Operator, op.Urgent = true, true }, false, false, "decide call run result"},
		"no role":      {func(_ *Caller, op *Op) { op.Who = nil }, false, true, "call"},
		"forbidden":    {func(_ *Caller, op *Op) { op.Who = Operator("try") }, false, true, "call"},
		"denied": {func(_ *Caller, op *Op) {
			op.Decide = func(_ context.Context, c *Call) error { return c.Sandbox.Enforce(policy.Verdict{Rule: "no"}, &c.Entry) }
		}, false, true, "call"},
		"unrecordable":         {func(*Caller, *Op) {}, true, true, "decide"},
		"recorded if possible": {func(_ *Caller, op *Op) { op.Record = BeforeIfPossible }, true, false, "decide run"},
	} {
		var steps []string
		c, s := newCaller(t, func(e *audit.Entry) error {
			if tc.full {
				return syscall.ENOSPC
			}
			steps = append(steps, e.Event)
			return nil
		})
		step := func(name string) func(context.Context, *Call) error {
			return func(context.Context, *Call) error { steps = append(steps, name); return nil }
		}
		op := Op{Entry: audit.Entry{Event: audit.Call, Tool: "sandbox_bash"}, Who: Anyone, Decide: step("decide"), Run: step("run")}
		tc.change(&c, &op)
		if err := c.Do(t.Context(), s, op); (err != nil) != tc.failed || strings.Join(steps, " ") != tc.want {
			t.Errorf("%s: got %v, %v, want %s", name, steps, err, tc.want)
		}
	}
}

func TestOutputAndErrorsAreMasked(t *testing.T) {
	c, s := newCaller(t, func(*audit.Entry) error { return nil })
	for output, want := range map[Output]string{Masked: "*** conf", Rendered: "*** conf", Exact: secret + " conf"} {
		var out strings.Builder
		err := c.Do(t.Context(), s, Op{Who: Anyone, Stdout: &out, Output: output, Run: func(_ context.Context, c *Call) error {
			_, _ = io.WriteString(c.Stdout, secret[:5])
			_, _ = io.WriteString(c.Stdout, secret[5:]+" conf")
			return fault.New(fault.BadInput, "not %s", secret)
		}})
		if f := fault.From(err); out.String() != want || f.Message != "not ***" || f.Code != fault.BadInput {
			t.Errorf("got %q, %v, want %q and a masked error", out.String(), err, want)
		}
	}
}

func TestADecisionThatWaitsHoldsUpNothingAndEndsWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, s := newCaller(t, func(*audit.Entry) error { return nil })
		ran := 0
		op := Op{Who: Anyone, Run: func(context.Context, *Call) error { ran++; return nil }}
		waiting, ended := op, make(chan error)
		waiting.Decide = func(ctx context.Context, _ *Call) error { <-ctx.Done(); return ctx.Err() }
		ctx, cancel := context.WithCancel(t.Context())
		go func() { ended <- c.Do(ctx, s, waiting) }()
		synctest.Wait()
		err := c.Do(t.Context(), s, op)
		cancel()
		if left := <-ended; err != nil || !errors.Is(left, context.Canceled) || ran != 1 {
			t.Errorf("got %v, %v and %d runs, want only the second call run", err, left, ran)
		}
	})
}
