package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// An origin says how a sandbox came to be added. A configured one has the zero origin.
type origin struct {
	added bool
	// saved is the record as it was when the sandbox was opened.
	saved state.Sandbox
	// unusable is why no call can be served, such as a template that is gone.
	unusable error
}

// additions are the sandboxes that were made or registered at run time. Both maps are by nameKey.
type additions struct {
	mu    sync.RWMutex
	named map[string]*sandbox // guarded by mu
	// owners has every name that is taken, from before its sandbox is made until all of it is gone.
	owners map[string]string // guarded by mu
	closed bool              // guarded by mu
	// changing counts the creations and removals under way.
	changing sync.WaitGroup
}

var errClosing = fault.New(fault.Unreachable, "the gateway is stopping")

// find returns the sandbox called name, or nil.
func (g *Gateway) find(name string) *sandbox {
	s := g.roster.Load().named[nameKey(name)]
	if s == nil {
		g.added.mu.RLock()
		s = g.added.named[nameKey(name)]
		g.added.mu.RUnlock()
	}
	if s == nil || s.settings.Name != name {
		return nil
	}
	return s
}

// current returns s, or the sandbox that a reload has put in its place.
func (g *Gateway) current(s *sandbox) *sandbox {
	if now := g.find(s.settings.Name); now != nil && now.lock == s.lock {
		return now
	}
	return s
}

// all returns the configured sandboxes in their order, then the added ones, oldest first.
func (g *Gateway) all() []*sandbox {
	g.added.mu.RLock()
	added := slices.Collect(maps.Values(g.added.named))
	g.added.mu.RUnlock()
	slices.SortFunc(added, func(a, b *sandbox) int {
		return cmp.Or(a.origin.saved.Created.Compare(b.origin.saved.Created), cmp.Compare(a.settings.Name, b.settings.Name))
	})
	return slices.Concat(g.roster.Load().configured, added)
}

// add holds name for the caller while open runs, and then lets calls reach its sandbox.
func (c *Caller) add(name string, open func() (*sandbox, error)) (Status, error) {
	g := c.gateway
	if err := c.claim(name); err != nil {
		return Status{}, err
	}
	defer g.added.changing.Done()
	var s *sandbox
	// An earlier sandbox of this name, perhaps a configured one, may have left its lock.
	err := g.dir.RemoveLock(name)
	if err == nil {
		s, err = open()
	}
	if err == nil {
		s, err = g.catchUp(s)
	}
	if err != nil {
		g.release(name)
		return Status{}, err
	}
	s.log.Info("sandbox added", "client", c.Name(), "template", s.origin.saved.Template)
	s.noteChange("add", "client", c.Name())
	return s.status(), nil
}

func (c *Caller) claim(name string) error {
	if err := config.CheckName(name); err != nil {
		return fault.New(fault.BadInput, "%.400v", err)
	}
	a := &c.gateway.added
	a.mu.Lock()
	defer a.mu.Unlock()
	r, owned := c.gateway.roster.Load(), 0
	for _, owner := range a.owners {
		if owner == c.Name() {
			owned++
		}
	}
	_, taken := a.owners[nameKey(name)]
	switch {
	case a.closed:
		return errClosing
	case !c.client.Operator && owned >= r.Limits.MaxSandboxesPerClient:
		return fault.New(fault.TooMany, "client %s has as many sandboxes as limits.max_sandboxes_per_client allows (%d): remove one first", c.Name(), r.Limits.MaxSandboxesPerClient)
	case taken || r.named[nameKey(name)] != nil:
		return nameTaken(name)
	}
	a.owners[nameKey(name)] = c.Name()
	a.changing.Add(1)
	return nil
}

// nameTaken has the same words whoever has the name, and whatever for.
func nameTaken(name string) error {
	return fault.New(fault.Conflict, "the name %s is not available: choose another", name)
}

// beginChange counts a removal as under way, unless the gateway is closing.
func (a *additions) beginChange() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.changing.Add(1)
	}
	return !a.closed
}

// close waits for the changes under way, and allows no more.
func (a *additions) close() {
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	a.changing.Wait()
}

func (g *Gateway) publish(s *sandbox) {
	if s.made == nil || !s.made.startsStopped(s.origin.saved) {
		s.connect()
	}
	g.added.mu.Lock()
	defer g.added.mu.Unlock()
	key := nameKey(s.settings.Name)
	g.added.named[key], g.added.owners[key] = s, s.origin.saved.Owner
	if s.made != nil {
		g.tend(s)
	}
}

// withdraw keeps new calls from s, and returns it as it now is, or nil if another
// was first. The name stays taken.
func (g *Gateway) withdraw(s *sandbox) *sandbox {
	g.added.mu.Lock()
	defer g.added.mu.Unlock()
	key := nameKey(s.settings.Name)
	now := g.added.named[key]
	if now == nil || now.lock != s.lock {
		return nil
	}
	delete(g.added.named, key)
	return now
}

func (g *Gateway) release(name string) {
	g.added.mu.Lock()
	defer g.added.mu.Unlock()
	delete(g.added.owners, nameKey(name))
}

// restore opens the sandboxes that were added in earlier runs. It waits for no engine or host.
func (g *Gateway) restore(r *roster) error {
	names, err := g.dir.SandboxNames()
	if err != nil {
		return err
	}
	for _, name := range names {
		if other := r.named[nameKey(name)]; other != nil {
			return nameClash(other.settings.Name, name)
		}
	}
	for _, name := range names {
		var s *sandbox
		saved, err := g.dir.LoadSandbox(name)
		switch {
		case err != nil:
		case saved.Template != "":
			s, err = g.openMade(r, name, saved)
		default:
			s, err = g.openRegistered(r, name, saved)
		}
		if err != nil {
			g.log.Warn("sandbox cannot be used, and is kept as it is", "sandbox", name, "error", err)
			if s, err = g.openUnusable(r, name, saved, err); err != nil {
				return err
			}
		}
		g.publish(s)
	}
	return nil
}

func nameClash(configured, added string) error {
	return fmt.Errorf("sandbox %q in the configuration has the name of one that was made or registered earlier: "+
		"rename it, at least until `sandgate sandbox rm %s` has removed the other", configured, added)
}

// unusable describes a sandbox that can only be listed, stopped and removed. It never expires.
func unusable(r *roster, name string, saved state.Sandbox, cause error) (config.Sandbox, origin) {
	if _, isForClients := errors.AsType[*fault.Error](cause); !isForClients {
		cause = errors.New("its settings cannot be used: the gateway's log says why")
	}
	return config.Sandbox{Name: name, WorkingDir: saved.WorkingDir, Common: config.Common{Lock: config.Locked, Policy: r.Policy}}, origin{added: true, saved: saved, unusable: cause}
}

func (g *Gateway) openUnusable(r *roster, name string, saved state.Sandbox, cause error) (*sandbox, error) {
	settings, from := unusable(r, name, saved, cause)
	var m *made
	if saved.Template != "" {
		// If even the engine cannot be chosen, the labels lead back to the workspace once it can.
		m, _ = g.newMade(name, config.Template{Name: saved.Template, Host: saved.Engine, StopAfter: mostTendPause, RemoveAfter: mostTendPause}, saved)
	}
	return g.newSandbox(r, settings, from, m)
}

// checkOwner lets through only those who may stop or remove the sandbox.
func (a *Access) checkOwner(verb string) error {
	s := a.sandbox
	switch {
	case !s.origin.added:
		return fault.New(fault.Forbidden, "sandbox %s is in the configuration, so the gateway does not %s it", s.settings.Name, verb)
	case a.caller.client.Operator || s.made != nil && s.origin.saved.Owner == a.caller.Name():
		return nil
	}
	return fault.New(fault.Forbidden, "only an operator or the client that created sandbox %s can %s it", s.settings.Name, verb)
}
