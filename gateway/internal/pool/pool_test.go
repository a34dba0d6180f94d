package pool

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

type fakeRunner struct {
	context.Context
	end context.CancelFunc
}

func (r fakeRunner) Lost() <-chan struct{} { return r.Done() }
func (r fakeRunner) Close()                { r.end() }

// A fakeEngine outlasts the pools that use it, as does its state directory.
type fakeEngine struct {
	t   *testing.T
	dir *state.Dir
	log strings.Builder

	mu       sync.Mutex
	images   map[string]string // of each sandbox, by name
	runners  map[string]fakeRunner
	requests int
	// down fails every request, and noRunner every start of a runner.
	down, noRunner bool
}

func (e *fakeEngine) with(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

func (e *fakeEngine) request(do func() error) (err error) {
	e.with(func() {
		e.requests++
		if err = errors.New("the engine is down"); !e.down {
			err = do()
		}
	})
	return err
}

type fakeProvisioner struct {
	provision.Provisioner
	*fakeEngine
	image string
}

func (p fakeProvisioner) Settings(name string) config.Sandbox { return config.Sandbox{Name: name} }
func (p fakeProvisioner) Close() error                        { return nil }

// Create takes a second, and leaves its sandbox if it is cut short, as a crash would.
func (p fakeProvisioner) Create(ctx context.Context, name, owner string, _ func(string)) error {
	if !Made(provision.Instance{Name: name, Owner: owner}) {
		p.t.Errorf("%s, of %q, does not look like a pool's", name, owner)
	}
	err := p.request(func() error { p.images[name] = p.image; return nil })
	time.Sleep(time.Second)
	return errors.Join(err, ctx.Err())
}

func (p fakeProvisioner) Start(_ context.Context, name string) (bool, error) {
	return false, p.request(func() error {
		if p.images[name] == "" {
			return errors.New("it is gone")
		}
		return nil
	})
}

func (p fakeProvisioner) Remove(_ context.Context, name string) error {
	return p.request(func() error { delete(p.images, name); return nil })
}

func (e *fakeEngine) startRunner(_ context.Context, s config.Sandbox) (r fakeRunner, err error) {
	err = e.request(func() error {
		if e.noRunner {
			return errors.New("no runner starts")
		}
		r.Context, r.end = context.WithCancel(context.Background())
		e.runners[s.Name] = r
		return nil
	})
	return r, err
}

func onEngine(t *testing.T, test func(*testing.T, *fakeEngine)) {
	synctest.Test(t, func(t *testing.T) {
		dir, err := state.Open(filepath.Join(t.TempDir(), "state"))
		if err != nil {
			t.Fatal(err)
		}
		test(t, &fakeEngine{t: t, dir: dir, images: map[string]string{}, runners: map[string]fakeRunner{}})
	})
}

func (e *fakeEngine) open(template config.Template, taken ...string) *Pools[fakeRunner] {
	p := New(Config[fakeRunner]{
		Dir: e.dir, Log: slog.New(slog.NewTextHandler(&e.log, nil)), Clock: clockwork.NewRealClock(), Ready: metrics.New(nil).Warm,
		NewProvisioner: func(t config.Template) (provision.Provisioner, error) {
			return fakeProvisioner{fakeEngine: e, image: t.Image}, nil
		},
		StartRunner: e.startRunner,
		Record:      func(t config.Template) state.Sandbox { return state.Sandbox{Template: t.Name} },
		Locate:      func(s state.Sandbox) config.Template { return config.Template{Name: s.Template} },
	})
	p.Open([]config.Template{template}, func(name string) bool { return slices.Contains(taken, name) })
	e.t.Cleanup(p.Close)
	return p
}

// settle lets the pools finish, checks how many sandboxes the engine has and how many of them are in a pool, and returns their names.
func (e *fakeEngine) settle(all, pooled int) (names []string) {
	e.t.Helper()
	time.Sleep(10 * time.Minute)
	synctest.Wait()
	e.with(func() { names = slices.Sorted(maps.Keys(e.images)) })
	if files, err := e.dir.WarmNames(); err != nil || len(names) != all || len(files) != pooled {
		e.t.Fatalf("the engine has %v and the pools %v (%v), want %d and %d", names, files, err, all, pooled)
	}
	return names
}

func (e *fakeEngine) claim(p *Pools[fakeRunner], t config.Template) *Sandbox[fakeRunner] {
	e.t.Helper()
	s := p.Take(t)
	if s == nil {
		e.t.Fatal("none is ready")
	}
	defer s.Release()
	if err := s.Claim(); err != nil || s.Runner.Err() != nil || p.Has(s.Name) {
		e.t.Fatalf("got %v, runner: %v, still pooled: %v", err, s.Runner.Err(), p.Has(s.Name))
	}
	return s
}

func same(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func template(image string, warm int) config.Template {
	return config.Template{Name: "t", Image: image, Warm: warm}
}

func TestEachSandboxIsClaimedOnceAndReplaced(t *testing.T) {
	onEngine(t, func(t *testing.T, e *fakeEngine) {
		tmpl := template("a", 20)
		p := e.open(tmpl)
		want := e.settle(20, 20)
		claims := make([]*Sandbox[fakeRunner], 20)
		got := make([]string, 20)
		var callers sync.WaitGroup
		for i := range claims {
			callers.Go(func() { claims[i] = e.claim(p, tmpl); got[i] = claims[i].Name })
		}
		callers.Wait()
		slices.Sort(got)
		if same(t, got, want); p.Take(tmpl) != nil {
			t.Error("an empty pool gave a sandbox")
		}
		e.settle(40, 20)
		before := e.requests
		if e.settle(40, 20); e.requests != before {
			t.Errorf("a full pool made %d requests", e.requests-before)
		}
		p.Reload(nil)
		if same(t, e.settle(20, 0), want); claims[0].Runner.Err() != nil {
			t.Error("the pool ended a runner that it had given away")
		}
	})
}

func TestReleaseReturnsOrReplaces(t *testing.T) {
	onEngine(t, func(t *testing.T, e *fakeEngine) {
		tmpl := template("a", 1)
		p := e.open(tmpl)
		first := e.settle(1, 1)
		p.Take(tmpl).Release()
		same(t, e.settle(1, 1), first)
		s := p.Take(tmpl)
		s.Discard()
		s.Release()
		if e.settle(1, 1)[0] == first[0] || s.Runner.Err() == nil {
			t.Error("a discarded sandbox, or its runner, was kept")
		}
		s = p.Take(tmpl)
		p.Reload(nil)
		e.settle(1, 1) // A reload does not remove what a caller holds.
		s.Release()
		e.settle(0, 0)
	})
}

func TestReload(t *testing.T) {
	onEngine(t, func(t *testing.T, e *fakeEngine) {
		tmpl := template("a", 2)
		p := e.open(tmpl)
		first := e.settle(2, 2)
		tmpl.Env, tmpl.StopAfter = []string{"A=b"}, time.Hour
		p.Reload([]config.Template{tmpl})
		same(t, e.settle(2, 2), first)
		p.Reload([]config.Template{template("a", 1)})
		if !slices.Contains(first, e.settle(1, 1)[0]) {
			t.Error("a smaller pool was filled anew")
		}
		p.Reload([]config.Template{template("b", 3)})
		if p.Take(tmpl) != nil || p.Take(template("b", 3)) != nil {
			t.Error("a sandbox of the old image was given out")
		}
		time.Sleep(time.Second / 2) // The next reload cuts their creation short.
		p.Reload([]config.Template{template("c", 1)})
		if got := e.images[e.settle(1, 1)[0]]; got != "c" {
			t.Errorf("the image is %q", got)
		}
	})
}

func TestRestart(t *testing.T) {
	onEngine(t, func(t *testing.T, e *fakeEngine) {
		p := e.open(template("a", 3))
		first := e.settle(3, 3)
		p.Reload([]config.Template{template("a", 4)})
		synctest.Wait()
		p.Close() // The fourth is half made.
		e.settle(4, 4)
		if e.runners[first[0]].Err() == nil {
			t.Error("a runner outlasted Close")
		}
		p = e.open(template("a", 3))
		same(t, e.settle(3, 3), first)
		p.Close()

		// A client has the first, and nothing proves that the second is unused. Both are kept out of the pool.
		if err := os.WriteFile(e.dir.Path("warm/"+first[1]+".json"), []byte("{"), 0o600); err != nil {
			t.Fatal(err)
		}
		p = e.open(template("a", 1), first[0])
		same(t, e.settle(3, 1), first)
		if got := e.claim(p, template("a", 1)).Name; got != first[2] {
			t.Errorf("got %s, want %s", got, first[2])
		}
		e.settle(4, 1)
		p.Close()
		e.open(template("b", 0))
		same(t, e.settle(3, 0), first)
	})
}

func TestLostRunnersAndSandboxesAreReplaced(t *testing.T) {
	onEngine(t, func(t *testing.T, e *fakeEngine) {
		p := e.open(template("a", 1))
		first := e.settle(1, 1)
		for range 2 * maxFailures {
			e.with(func() { e.runners[first[0]].Close() })
			same(t, e.settle(1, 1), first)
		}
		e.with(func() { e.runners[first[0]].Close(); delete(e.images, first[0]) })
		e.settle(1, 1)
		e.claim(p, template("a", 1))
	})
}

func TestFailuresAreRetriedSlowlyAndLoggedOnce(t *testing.T) {
	for _, cause := range []string{"the engine is down", "no runner starts"} {
		onEngine(t, func(t *testing.T, e *fakeEngine) {
			e.down, e.noRunner = cause == "the engine is down", true
			p := e.open(template("a", 1))
			time.Sleep(time.Hour)
			e.with(func() {
				if e.requests > 600 || len(e.images) > 1 {
					t.Errorf("%s: %d requests left %d sandboxes", cause, e.requests, len(e.images))
				}
				e.down, e.noRunner = false, false
			})
			e.settle(1, 1)
			e.claim(p, template("a", 1))
			if p.Close(); strings.Count(e.log.String(), "cannot fill") != 1 || !strings.Contains(e.log.String(), cause) {
				t.Errorf("%s: the log is %s", cause, &e.log)
			}
		})
	}
}
