package registry

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
)

// An update is the spec that a sandbox gets from a new configuration.
type update struct {
	sandbox *sandbox.Sandbox
	spec    *sandbox.Spec
}

// Open adds the sandboxes of cfg and those that earlier runs added. Once they
// are known to be sound it calls accepted. It then begins to connect to them,
// and waits for no engine or host.
func (r *Registry) Open(cfg *config.Config, accepted func()) error {
	defer r.takeTurn()()
	base, dir := r.newBase(cfg), r.services.Dir
	updates, err := r.prepareConfigured(base)
	if err != nil {
		return err
	}
	names, err := dir.SandboxNames()
	if err != nil {
		return err
	}
	for _, name := range names {
		saved, err := dir.LoadSandbox(name)
		u := update{sandbox: sandbox.New(r.services, name, sandbox.Origin{Added: true, Sandbox: saved})}
		if err == nil {
			u.spec, err = r.prepareAdded(base, u.sandbox)
		}
		if err != nil {
			if u.spec, err = r.prepareUnusable(base, u.sandbox, err); err != nil {
				return err
			}
		}
		updates = append(updates, u)
	}
	if err := r.takeNames(updates); err != nil {
		return err
	}
	accepted()
	r.apply(base, updates)
	r.forgetStray("home", dir.HomeNames, dir.RemoveHomeID)
	for _, u := range updates {
		u.sandbox.RestoreJobs()
		r.start(u.sandbox)
	}
	r.forgetStrayUnlocks()
	r.forgetStray("jobs", dir.JobOwners, dir.RemoveJobs)
	r.forgetStray("branches", dir.BranchOwners, dir.RemoveBranches)
	r.forgetStray("sessions", dir.SessionOwners, dir.RemoveSessions)
	r.pools.Open(pooled(cfg), r.hasInstance)
	r.adoptForNew(cfg.Templates, nil)
	r.watchSizes()
	return nil
}

// forgetStrayUnlocks deletes the saved unlock of each sandbox that left the
// configuration while the gateway was stopped, so that no later one inherits it.
func (r *Registry) forgetStrayUnlocks() {
	dir := r.services.Dir
	r.forgetStray("unlock", dir.LockNames, func(name string) error {
		if saved, _, _ := dir.LoadLock(name); saved.Locked {
			return nil
		}
		return dir.RemoveLock(name)
	})
}

// forgetStray calls remove for each name that list returns and that is no sandbox. kind is for the log.
func (r *Registry) forgetStray(kind string, list func() ([]string, error), remove func(sandbox string) error) {
	all := r.All()
	names, err := list()
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s *sandbox.Sandbox) bool { return nameKey(s.Name) == nameKey(name) }) {
			err = errors.Join(err, remove(name))
		}
	}
	if err != nil {
		r.services.Log.Warn("cannot forget the "+kind+" of a sandbox that is gone", "error", err)
	}
}

// Reload puts cfg in force as a whole, or returns why not and changes nothing.
// It calls accepted at the moment when nothing can fail any more. When it
// returns nil, every runner judges by the new rules. It must not overlap Close.
func (r *Registry) Reload(cfg *config.Config, accepted func()) error {
	defer r.takeTurn()()
	base, old, before := r.newBase(cfg), r.Config(), r.All()
	updates, err := r.prepareConfigured(base)
	if err != nil {
		return err
	}
	var leaving, joining []*sandbox.Sandbox
	for _, s := range before {
		if s.Origin.Added {
			spec, err := r.prepareReloaded(base, s)
			if err != nil {
				return fmt.Errorf("sandbox %q, which was added at run time, cannot follow it: %w", s.Name, err)
			}
			updates = append(updates, update{s, spec})
		} else if !slices.ContainsFunc(updates, func(u update) bool { return u.sandbox == s }) {
			leaving = append(leaving, s)
		}
	}
	for _, u := range updates {
		if u.sandbox.Spec() == nil {
			joining = append(joining, u.sandbox)
		}
	}
	if err := r.takeNames(updates); err != nil {
		return err
	}
	accepted()
	var runners sync.WaitGroup
	for _, s := range leaving {
		r.unlist(s)
		runners.Go(func() {
			if err := r.release(s); err != nil {
				s.Log.Warn("cannot clear up after the sandbox", "error", err)
			}
			announce(s, "remove", audit.Entry{Reason: "it has left the configuration"})
		})
	}
	for _, wait := range r.apply(base, updates) {
		runners.Go(wait)
	}
	runners.Wait()
	for _, s := range joining {
		announce(s, "add", audit.Entry{Reason: "it is new in the configuration"})
		r.start(s)
	}
	r.pools.Reload(pooled(cfg))
	r.adoptForNew(cfg.Templates, old.Templates)
	return nil
}

// prepareConfigured checks the templates, and returns an update for each sandbox in the configuration.
func (r *Registry) prepareConfigured(base sandbox.Spec) (updates []update, err error) {
	for _, t := range base.Config.Templates {
		p, err := r.newProvisioner(t)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(p.Close(), sandbox.CheckPolicy(t.Policy)); err != nil {
			return nil, fmt.Errorf("template %q: %w", t.Name, err)
		}
	}
	for _, base.Sandbox = range base.Config.Sandboxes {
		r.mu.RLock()
		u := update{sandbox: r.listed[base.Name]}
		r.mu.RUnlock()
		if u.sandbox == nil || u.sandbox.Origin.Added {
			u.sandbox = sandbox.New(r.services, base.Name, sandbox.Origin{})
		}
		if u.spec, err = u.sandbox.Prepare(base); err != nil {
			return nil, err
		}
		updates = append(updates, u)
	}
	return updates, nil
}

// prepareReloaded is prepareAdded for a sandbox that is open. It fails if a
// sandbox that works would become unusable, unless that is because its template is gone.
func (r *Registry) prepareReloaded(base sandbox.Spec, s *sandbox.Sandbox) (*sandbox.Spec, error) {
	spec, err := r.prepareAdded(base, s)
	if _, gone := templateOf(base.Config, s); err != nil && (s.Spec().Unusable != nil || s.Origin.Template != "" && gone != nil) {
		return r.prepareUnusable(base, s, err)
	}
	return spec, err
}

// takeNames takes the names of all the sandboxes in updates, or of none.
func (r *Registry) takeNames(updates []update) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := maps.Clone(r.taken)
	for _, u := range slices.Backward(updates) { // The added ones come first.
		s := u.sandbox
		if other := taken[nameKey(s.Name)]; other != nil && other.Origin.Added && !s.Origin.Added {
			return fmt.Errorf("sandbox %q in the configuration has the name of one that was made or registered earlier: "+
				"rename it, at least until `sandgate sandbox rm %s` has removed the other", s.Name, other.Name)
		}
		taken[nameKey(s.Name)] = s
	}
	r.taken = taken
	return nil
}

// apply puts the updates in force, and returns the functions that wait for their runners.
func (r *Registry) apply(base sandbox.Spec, updates []update) (waits []func()) {
	for _, u := range updates {
		waits = append(waits, u.sandbox.Apply(u.spec))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.base = base
	for _, u := range updates {
		r.listed[u.sandbox.Name] = u.sandbox
	}
	return waits
}
