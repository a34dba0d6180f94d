// Package registry owns the set of sandboxes: which names are taken, which client
// reaches which sandbox, and how sandboxes join and leave the set.
package registry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/sandgate/sandgate/gateway/internal/pool"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/gateway/internal/provision/docker"
	"github.com/sandgate/sandgate/gateway/internal/provision/kubernetes"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
)

// A Registry is safe for concurrent use.
type Registry struct {
	services *sandbox.Services
	// newProvisioner chooses a template's provisioner, without connecting to anything.
	newProvisioner func(config.Template) (provision.Provisioner, error)
	// pools has the unused sandboxes of templates, which are not in the set.
	pools *pool.Pools[*link.Standby]
	// turn is held by a reload, and while a sandbox joins or leaves, so that none misses a reload.
	turn *semaphore.Weighted

	// ctx ends with Close, and with it the work that background counts.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	// changes counts the creations and removals under way.
	changes sync.WaitGroup
	// measureNow asks for the workspaces' sizes ahead of time.
	measureNow chan struct{}

	mu sync.RWMutex // guards the rest
	// base has the Config and Credentials that every sandbox's spec starts from.
	base sandbox.Spec
	// listed are the sandboxes that calls can reach, by name.
	listed map[string]*sandbox.Sandbox
	// taken has every sandbox by nameKey, from before it is created until all of it is gone.
	taken  map[string]*sandbox.Sandbox
	closed bool
}

// New returns a registry that is empty until [Registry.Open]. It sets services.MeasureSoon.
func New(services *sandbox.Services) *Registry {
	r := &Registry{
		services: services, turn: semaphore.NewWeighted(1), measureNow: make(chan struct{}, 1),
		listed: map[string]*sandbox.Sandbox{}, taken: map[string]*sandbox.Sandbox{},
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	services.MeasureSoon = r.measureSoon
	watches := new(kubernetes.Watches)
	r.newProvisioner = func(t config.Template) (provision.Provisioner, error) {
		id, err := services.Dir.ID()
		if err != nil {
			return nil, err
		}
		if t.Kubernetes != nil {
			return kubernetes.New(t, id, watches)
		}
		return docker.New(t, id)
	}
	r.pools = r.newPools()
	return r
}

// nameKey is the same for names that would be one file on some file systems.
func nameKey(name string) string { return strings.ToLower(name) }

func (r *Registry) takeTurn() (done func()) {
	_ = r.turn.Acquire(context.Background(), 1) // That context never ends.
	return func() { r.turn.Release(1) }
}

func (r *Registry) baseSpec() sandbox.Spec {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.base
}

// Config returns the configuration in force.
func (r *Registry) Config() *config.Config { return r.baseSpec().Config }

// All returns the configured sandboxes in their order, then the added ones, oldest first.
func (r *Registry) All() (all []*sandbox.Sandbox) {
	r.mu.RLock()
	listed, cfg := maps.Clone(r.listed), r.base.Config
	r.mu.RUnlock()
	for i := 0; cfg != nil && i < len(cfg.Sandboxes); i++ {
		if s := listed[cfg.Sandboxes[i].Name]; s != nil {
			all = append(all, s)
			delete(listed, s.Name)
		}
	}
	return append(all, slices.SortedFunc(maps.Values(listed), func(a, b *sandbox.Sandbox) int {
		return cmp.Or(a.Origin.Created.Compare(b.Origin.Created), cmp.Compare(a.Name, b.Name))
	})...)
}

// rank is the position of s in a client's list, or -1 if it may not reach s.
// Those that it created or was given come last, and an operator reaches all.
func rank(client config.Client, s *sandbox.Sandbox) int {
	owns := s.CreatedBy(client.Name)
	i := slices.IndexFunc(client.Sandboxes, func(pattern string) bool {
		if s.Origin.Added && !owns {
			return pattern == s.Name // Another client picked the name, perhaps so that it fits a pattern.
		}
		matched, _ := path.Match(pattern, s.Name)
		return matched
	})
	if i < 0 && (owns || client.Operator || slices.Contains(s.Origin.Clients, client.Name)) {
		return len(client.Sandboxes)
	}
	return i
}

// Reachable returns a client's sandboxes, its default first.
func (r *Registry) Reachable(client config.Client) []*sandbox.Sandbox {
	own := slices.DeleteFunc(r.All(), func(s *sandbox.Sandbox) bool { return rank(client, s) < 0 })
	slices.SortStableFunc(own, func(a, b *sandbox.Sandbox) int { return rank(client, a) - rank(client, b) })
	return own
}

// Find returns the sandbox called name, or the client's default if name is
// empty. One that the client may not reach looks like one that does not exist.
func (r *Registry) Find(client config.Client, name string) (*sandbox.Sandbox, error) {
	if name == "" {
		if own := r.Reachable(client); len(own) > 0 {
			return own[0], nil
		}
		return nil, fault.New(fault.NotFound, "client %s has no sandbox: create one, or list one under its sandboxes in the configuration", client.Name)
	}
	r.mu.RLock()
	s := r.listed[name]
	r.mu.RUnlock()
	if s == nil || rank(client, s) < 0 {
		return nil, fault.New(fault.NotFound, "client %s has no sandbox named %.130q: sandgate status lists the ones it has", client.Name, name)
	}
	return s, nil
}

// FindAll returns the sandboxes with these names, or with no name all that the client reaches.
func (r *Registry) FindAll(client config.Client, names []string) (found []*sandbox.Sandbox, err error) {
	if len(names) == 0 {
		return r.Reachable(client), nil
	}
	for _, name := range names {
		if name == "" {
			return nil, fault.New(fault.BadInput, "a sandbox's name is empty: give a name, or none to check them all")
		}
		s, err := r.Find(client, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(found, s) {
			found = append(found, s)
		}
	}
	return found, nil
}

// Close waits for the creations and removals under way, and closes every sandbox.
func (r *Registry) Close() error {
	r.cancel()
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.changes.Wait()
	r.pools.Close()
	r.background.Wait()
	all := r.All()
	errs := make([]error, len(all))
	var closing sync.WaitGroup
	for i, s := range all {
		closing.Go(func() {
			s.LeaveJobs()
			errs[i] = s.Close()
		})
	}
	closing.Wait()
	return errors.Join(errs...)
}
