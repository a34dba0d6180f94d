package registry

// This file joins the warm pools to the registry.

import (
	"context"
	"errors"

	"github.com/sandgate/sandgate/gateway/internal/pool"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/state"
)

// unknownOwner owns a sandbox from a pool whose file is lost, since its labels name no client.
// No client can have this name, so only operators reach the sandbox.
const unknownOwner = "(unknown)"

// errNoneWarm means that a sandbox must be created the slow way.
var errNoneWarm = errors.New("no warm sandbox is ready")

func (r *Registry) newPools() *pool.Pools[*link.Standby] {
	s := r.services
	return pool.New(pool.Config[*link.Standby]{
		Dir: s.Dir, Log: s.Log, Clock: s.Clock, Ready: s.Metrics.Warm, StartRunner: s.NewStandby, Locate: locate,
		NewProvisioner: func(t config.Template) (provision.Provisioner, error) { return r.newProvisioner(t) },
		Record:         func(t config.Template) state.Sandbox { return r.newRecord(t, true) },
	})
}

// pooled returns the templates whose pools are filled. A gateway that lasts for one run has none.
func pooled(cfg *config.Config) (templates []config.Template) {
	if cfg.Run {
		return nil
	}
	for _, t := range cfg.Templates {
		templates = append(templates, withResolvedCluster(t))
	}
	return templates
}

// hasInstance reports whether a sandbox in the registry came from a pool, where it had this name.
func (r *Registry) hasInstance(name string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, s := range r.taken {
		if s.Origin.Instance == name {
			return true
		}
	}
	return false
}

// createWarm is Create from the template's pool. If the name is refused, the pool keeps its sandbox.
func (r *Registry) createWarm(ctx context.Context, owner config.Client, name string, t config.Template, saved state.Sandbox) (*sandbox.Sandbox, error) {
	warm := r.pools.Take(t)
	if warm == nil {
		return nil, errNoneWarm
	}
	defer warm.Release()
	saved.Instance = warm.Name
	return r.add(owner, name, saved, func(s *sandbox.Sandbox) error {
		defer s.Use()()
		err := s.ConnectTo(ctx, warm.Runner) // This also saves the sandbox's file.
		if errors.Is(err, provision.ErrHostName) {
			return hostNameTaken(name, t)
		}
		if s.TakeWoken(); err == nil { // A new sandbox has lost nothing.
			err = warm.Claim()
		}
		if err == nil {
			return nil
		}
		if warm.Discard(); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.Log.Warn("a warm sandbox failed, so a new one is created", "error", err)
		return errNoneWarm
	})
}
