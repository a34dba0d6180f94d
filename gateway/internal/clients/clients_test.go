package clients

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/mask"
)

func limits(calls, perSecond int, names ...string) *config.Config {
	cfg := &config.Config{Limits: config.Limits{MaxConcurrentCalls: calls, MaxCallsPerSecond: perSecond}}
	for _, name := range names {
		cfg.Clients = append(cfg.Clients, config.Client{Name: name})
	}
	return cfg
}

// admit wants the error code given, or none if that is empty.
func admit(ctx context.Context, t *testing.T, l *Limiter, client string, want fault.Code) (context.Context, func()) {
	t.Helper()
	ctx, done, err := l.Admit(ctx, client)
	if (err == nil) != (want == "") || err != nil && fault.From(err).Code != want {
		t.Fatalf("got %v, want %q", err, want)
	}
	return ctx, done
}

func TestLimitsAreEachClientsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Limiter{Metrics: metrics.New(nil)}
		l.Apply(limits(1, 2, "a", "b"))
		outer, done := admit(t.Context(), t, l, "a", "")
		_, nestedDone := admit(outer, t, l, "a", "")
		nestedDone()
		admit(t.Context(), t, l, "a", fault.TooMany)
		admit(t.Context(), t, l, "b", "")
		admit(outer, t, l, "b", fault.TooMany)
		done()
		_, done = admit(t.Context(), t, l, "a", "")
		done()
		l.Apply(limits(1, 2, "a", "b")) // A reload does not refill the rate.
		admit(t.Context(), t, l, "a", fault.TooMany)
		time.Sleep(time.Second)
		admit(t.Context(), t, l, "a", "")
	})
}

func TestRemovalEndsCallsAndDrainWaitsForThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Limiter{Metrics: metrics.New(nil)}
		l.Apply(limits(9, 9, "a", "b"))
		a, doneA := admit(t.Context(), t, l, "a", "")
		b, doneB := admit(t.Context(), t, l, "b", "")
		l.Apply(limits(9, 9, "b"))
		if synctest.Wait(); a.Err() == nil || b.Err() != nil {
			t.Errorf("got %v and %v, want only the removed client's call ended", a.Err(), b.Err())
		}
		doneA()
		admit(t.Context(), t, l, "a", fault.Unauthorized)
		drained := l.Drain()
		admit(t.Context(), t, l, "b", fault.Unavailable)
		select {
		case <-drained:
			t.Error("drained with a call under way")
		case <-time.After(time.Hour):
		}
		doneB()
		<-drained
	})
}

func TestATokenFileIsReadOnlyWhenItChanges(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	var tokens Tokens
	tokens.Watch([]config.Forge{{TokenFile: file}})
	for _, step := range []struct {
		token    string
		modified int64
		read     bool
	}{{"token-number-one", 1, true}, {"token-number-two", 1, false}, {"token-number-two", 2, true}} {
		if err := errors.Join(os.WriteFile(file, []byte(step.token), 0o600), os.Chtimes(file, time.Time{}, time.Unix(step.modified, 0))); err != nil {
			t.Fatal(err)
		}
		tokens.Refresh()
		if got := (mask.Masker{&tokens.Set}).Text(step.token); (got == mask.Mark) != step.read {
			t.Errorf("%+v: got %q", step, got)
		}
	}
}
