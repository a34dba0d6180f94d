package registry

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/clients"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

var errNoRunner = errors.New("this test has no runner")

// fakeProvisioner's sandboxes can be created, but never start.
type fakeProvisioner struct {
	provision.Provisioner
	exists bool
}

func (p *fakeProvisioner) Settings(name string) config.Sandbox {
	return config.Sandbox{Name: name, Local: &config.Local{Unconfined: true}}
}
func (p *fakeProvisioner) Create(context.Context, string, string, func(string)) error {
	p.exists = true
	return nil
}
func (p *fakeProvisioner) Start(context.Context, string) (bool, error)        { return false, errNoRunner }
func (p *fakeProvisioner) Remove(context.Context, string) error               { p.exists = false; return nil }
func (p *fakeProvisioner) List(context.Context) ([]provision.Instance, error) { return nil, nil }
func (p *fakeProvisioner) Close() error                                       { return nil }

// configWith gives each sandbox a shell that cannot be parsed, so that no runner starts.
func configWith(names ...string) *config.Config {
	cfg := &config.Config{Templates: []config.Template{{Name: "t", StopAfter: time.Hour, RemoveAfter: time.Hour}}}
	for _, name := range names {
		cfg.Sandboxes = append(cfg.Sandboxes, config.Sandbox{Name: name, Common: config.Common{Shell: "'"}, Local: &config.Local{Unconfined: true}})
	}
	return cfg
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, p provision.Provisioner, write func(*audit.Entry) error, names ...string) *Registry {
	dir, err := state.Open(filepath.Join(t.TempDir(), "state"))
	must(t, err)
	log := events.NewLog(write)
	r := New(&sandbox.Services{
		Dir: dir, Log: slog.New(slog.DiscardHandler), Clock: clockwork.NewRealClock(), Tokens: &clients.Tokens{}, Events: log, Metrics: metrics.New(nil),
		Approvals: approvals.New(approvals.Config{Dir: dir, Metrics: metrics.New(nil)}),
		NewGuard:  func(*sandbox.Sandbox) egress.Guard { return struct{ egress.Guard }{} },
	})
	r.newProvisioner = func(config.Template) (provision.Provisioner, error) { return p, nil }
	must(t, r.Open(configWith(names...), func() {}))
	t.Cleanup(func() { _ = r.Close(); log.Close() })
	return r
}

func discard(*audit.Entry) error { return nil }

func TestAnUnlockOutlastsAReloadButNotItsSandbox(t *testing.T) {
	r := open(t, &fakeProvisioner{}, discard, "box")
	first := r.All()[0]
	must(t, first.Lock.Set(state.Lock{Since: time.Now()}), r.Reload(configWith("box"), func() {}))
	if r.All()[0] != first || first.Lock.State().State != config.Unlocked {
		t.Error("a reload replaced or locked the sandbox")
	}
	must(t, r.Reload(configWith(), func() {}), r.Reload(configWith("box"), func() {}))
	if got := r.All()[0].Lock.State().State; got != config.Locked {
		t.Errorf("a new sandbox of the same name is %s", got)
	}
}

func TestAFailedReloadStartsNoLockTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, &fakeProvisioner{}, func(e *audit.Entry) error { t.Errorf("recorded %+v", e); return nil })
		must(t, r.services.Dir.SaveLock("box", state.Lock{Since: time.Now(), Until: time.Now().Add(time.Minute)}))
		cfg := configWith("box", "broken")
		cfg.Sandboxes[1].Docker = &config.Docker{Host: "not a host"}
		if err := r.Reload(cfg, func() {}); err == nil || len(r.All()) != 0 {
			t.Errorf("got %v and %d sandboxes, want an error and none", err, len(r.All()))
		}
		time.Sleep(time.Hour)
	})
}

func TestAFailedCreateLeavesNothingBehind(t *testing.T) {
	p := &fakeProvisioner{}
	r := open(t, p, discard)
	for range 2 { // The second finds the name free again.
		_, err := r.Create(t.Context(), config.Client{Name: "op", Operator: true}, "box", r.Config().Templates[0], nil, nil)
		saved, _ := r.services.Dir.SandboxNames()
		if err == nil || !strings.Contains(err.Error(), errNoRunner.Error()) || p.exists || len(saved)+len(r.All()) != 0 {
			t.Errorf("got %v, provisioned: %v, saved: %v", err, p.exists, saved)
		}
	}
}

func TestRemoveFreesTheNameAndSparesALaterSandbox(t *testing.T) {
	p := &fakeProvisioner{}
	r := open(t, p, discard)
	add := func() (*sandbox.Sandbox, error) {
		p.exists = true
		return r.add(config.Client{Operator: true}, "box", r.newRecord(r.Config().Templates[0], false), r.save)
	}
	first, err := add()
	must(t, err)
	if _, err := add(); err == nil {
		t.Fatal("one name was taken twice")
	}
	if must(t, r.Remove(t.Context(), first)); p.exists {
		t.Error("the provisioner still has the sandbox")
	}
	_, err = add()
	must(t, err)
	if err := r.Remove(t.Context(), first); err == nil || !p.exists || len(r.All()) != 1 {
		t.Errorf("got %v, want the later sandbox left alone", err)
	}
}
