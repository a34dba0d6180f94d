package sandbox

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/clients"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

// fakeProvisioner can only stop and remove.
type fakeProvisioner struct {
	provision.Provisioner
	asked []string
}

func (p *fakeProvisioner) Stop(context.Context, string) error {
	p.asked = append(p.asked, "stop")
	return nil
}
func (p *fakeProvisioner) Remove(context.Context, string) error {
	p.asked = append(p.asked, "remove")
	return nil
}

// newSandbox returns a sandbox without a runner, and a function that applies a spec to it.
func newSandbox(t *testing.T) (*Sandbox, func(Spec)) {
	dir, err := state.Open(filepath.Join(t.TempDir(), "state"))
	if err != nil {
		t.Fatal(err)
	}
	s := New(&Services{Dir: dir, Log: slog.New(slog.DiscardHandler), Clock: clockwork.NewRealClock(), Tokens: &clients.Tokens{}, NewGuard: func(*Sandbox) egress.Guard { return struct{ egress.Guard }{} }}, "box", Origin{})
	return s, func(spec Spec) {
		spec.Config, spec.Local, spec.SecretEnv = &config.Config{}, &config.Local{Unconfined: true}, []string{"KEY"}
		next, err := s.Prepare(spec)
		if err != nil {
			t.Fatal(err)
		}
		s.Apply(next)
	}
}

func TestSecretsAreHiddenByTheirOriginAndOutlastAReload(t *testing.T) {
	s, apply := newSandbox(t)
	for _, value := range []string{"earlier-secret", "current-secret"} {
		apply(Spec{Sandbox: config.Sandbox{Common: config.Common{Env: []string{"KEY=" + value}}}})
	}
	for i := range 2 * maxCallerSecrets {
		s.LearnSecrets([]string{fmt.Sprint("KEY=a-flood-of-values-", i)})
	}
	s.LearnSecrets([]string{"KEY=git push"})
	const text = "earlier-secret current-secret git push"
	if got := s.Masker().Text(text); got != "*** *** ***" {
		t.Errorf("output has %q", got)
	}
	if got := s.Recorder.Redact(audit.Entry{Command: text}).Command; got != "*** *** git push" {
		t.Errorf("the record has %q", got)
	}
}

func TestAnIdleSandboxIsStoppedAndThenDestroyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, apply := newSandbox(t)
		p := &fakeProvisioner{}
		apply(Spec{Provisioner: p, Template: config.Template{Name: "t", StopAfter: time.Minute, RemoveAfter: time.Hour}})
		after := func(d time.Duration, want ...string) {
			t.Helper()
			time.Sleep(d)
			if _, err := s.Expire(t.Context()); err != nil || !slices.Equal(p.asked, want) {
				t.Fatalf("got %v, %v, want %v", p.asked, err, want)
			}
		}
		done := s.Use()
		after(2 * time.Hour)
		done()
		after(time.Minute - 1)
		after(1, "stop")
		after(time.Minute, "stop")
		after(time.Hour, "stop", "remove")
		if s.Stop(t.Context()) == nil {
			t.Error("stopped a sandbox that is gone")
		}
	})
}
