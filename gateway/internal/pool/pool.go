// Package pool keeps unused sandboxes ready for the templates that ask for them, each with its runner started.
//
// A sandbox is in a pool for as long as it has a file in the state directory. The file
// is written before the sandbox is created, and deleted before a client can reach it.
// So a crash loses none, and none that was used comes back.
package pool

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jonboulle/clockwork"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

// namePrefix has a dot, so that a sandbox gets no alias on a network before a client names it.
const namePrefix = "warm."

// maxStarting is how many sandboxes of one pool are created or started at once.
const maxStarting = 8

// Made reports whether a pool created the instance. A client may have taken it since.
func Made(instance provision.Instance) bool {
	return instance.Owner == "" && strings.HasPrefix(instance.Name, namePrefix)
}

// A Runner is the started runner of an unused sandbox.
type Runner interface {
	// Lost returns a channel that is closed when the runner has ended.
	Lost() <-chan struct{}
	Close()
}

// Config has what the pools need from the gateway.
type Config[R Runner] struct {
	Dir   *state.Dir
	Log   *slog.Logger
	Clock clockwork.Clock
	// Ready counts the sandboxes that can be taken, by template.
	Ready          *prometheus.GaugeVec
	NewProvisioner func(config.Template) (provision.Provisioner, error)
	StartRunner    func(context.Context, config.Sandbox) (R, error)
	// Record says where a template's sandboxes are. From that, Locate
	// returns enough of a template to remove one when the real template is gone.
	Record func(config.Template) state.Sandbox
	Locate func(state.Sandbox) config.Template
}

// Pools are those of one gateway. They are safe for concurrent use.
type Pools[R Runner] struct {
	config Config[R]
	// ctx ends with Close, and with it the work that background counts.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu    sync.Mutex
	pools map[string]*pool[R] // by fingerprint; guarded by mu
}

// A pool is the sandboxes of one version of a template. A goroutine, called a slot, looks after each.
type pool[R Runner] struct {
	*Pools[R]
	template    config.Template
	fingerprint string
	// ready has a waiting sender for each sandbox that can be taken.
	ready    chan *Sandbox[R]
	starting *semaphore.Weighted
	// failing is set from a failure, which is logged, until a sandbox becomes ready.
	failing atomic.Bool
	// slots has the function that ends each; guarded by Pools.mu.
	slots []context.CancelFunc
}

// New returns pools that are empty until [Pools.Open].
func New[R Runner](config Config[R]) *Pools[R] {
	p := &Pools[R]{config: config, pools: map[string]*pool[R]{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// fingerprint is the same for templates that make the same container and start the same runner.
// The other settings reach a sandbox when it is taken.
func fingerprint(t config.Template) string {
	t.Warm, t.StopAfter, t.RemoveAfter, t.Common = 0, 0, 0, config.Common{RunnerPath: t.RunnerPath}
	text, _ := json.Marshal(t) // A template holds nothing that JSON cannot.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// Open begins to fill the pools, first with the sandboxes that an earlier run left. It removes
// those that no longer fit, and leaves alone those that taken says a client has.
func (p *Pools[R]) Open(templates []config.Template, taken func(name string) bool) {
	dir, room := p.config.Dir, map[string]int{}
	for _, t := range templates {
		room[fingerprint(t)] = t.Warm
	}
	names, err := dir.WarmNames()
	if err != nil {
		p.config.Log.Warn("cannot find the warm sandboxes of an earlier run", "error", err)
	}
	found := map[string][]string{}
	for _, name := range names {
		saved, err := dir.LoadWarm(name)
		switch {
		case err != nil:
		case taken(name):
			err = dir.RemoveWarm(name)
		case len(found[saved.Fingerprint]) < room[saved.Fingerprint]:
			found[saved.Fingerprint] = append(found[saved.Fingerprint], name)
		default:
			p.background.Go(func() { p.remove(p.config.Locate(saved.Sandbox), name) })
		}
		if err != nil {
			p.config.Log.Warn("cannot look after a warm sandbox of an earlier run", "error", err)
		}
	}
	p.resize(templates, found)
}

// Reload begins to bring the pools into line with templates. It must not overlap Close.
func (p *Pools[R]) Reload(templates []config.Template) { p.resize(templates, nil) }

// resize starts and ends slots. found has existing sandboxes for the new ones, by fingerprint.
func (p *Pools[R]) resize(templates []config.Template, found map[string][]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	want := map[string]int{}
	for _, t := range templates {
		id := fingerprint(t)
		if want[id] = t.Warm; p.pools[id] == nil {
			p.pools[id] = &pool[R]{Pools: p, template: t, fingerprint: id, ready: make(chan *Sandbox[R]), starting: semaphore.NewWeighted(maxStarting)}
		}
	}
	for id, one := range p.pools {
		for len(one.slots) < want[id] {
			name := ""
			if i := len(one.slots); i < len(found[id]) {
				name = found[id][i]
			}
			ctx, end := context.WithCancel(p.ctx)
			one.slots = append(one.slots, end)
			p.background.Go(func() { one.runSlot(ctx, name) })
		}
		for _, end := range one.slots[want[id]:] {
			end()
		}
		if one.slots = one.slots[:want[id]]; want[id] == 0 {
			delete(p.pools, id)
		}
	}
}

// Take returns an unused sandbox that was made from t, or nil if none is ready.
// The caller must call its Release.
func (p *Pools[R]) Take(t config.Template) *Sandbox[R] {
	id := fingerprint(t)
	p.mu.Lock()
	one := p.pools[id]
	p.mu.Unlock()
	if one == nil {
		return nil
	}
	select {
	case s := <-one.ready:
		return s
	default:
		return nil
	}
}

// Has reports whether the named sandbox is, or may be, in a pool.
func (p *Pools[R]) Has(name string) bool {
	names, err := p.config.Dir.WarmNames()
	return err != nil || slices.Contains(names, name)
}

// Close ends the runners, and leaves the sandboxes for the next run. It waits for every Release.
func (p *Pools[R]) Close() {
	p.cancel()
	p.background.Wait()
}

// A Sandbox is one that [Pools.Take] has set aside for a caller.
type Sandbox[R Runner] struct {
	// Name is what the provisioner calls it.
	Name   string
	Runner R

	dir      *state.Dir
	outcome  outcome
	released chan struct{}
}

// An outcome is how a sandbox's time in the pool ended.
type outcome int

const (
	unused outcome = iota
	claimed
	discarded
)

// Claim gives the sandbox and its runner to the caller for good. No client may reach it before Claim has succeeded.
func (s *Sandbox[R]) Claim() error {
	if err := s.dir.RemoveWarm(s.Name); err != nil {
		s.Discard()
		return err
	}
	s.outcome = claimed
	return nil
}

// Discard has the pool remove the sandbox, which is faulty.
func (s *Sandbox[R]) Discard() { s.outcome = discarded }

// Release has the pool replace the sandbox after Claim or Discard, and otherwise take it back.
func (s *Sandbox[R]) Release() { close(s.released) }
