package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// changePatience bounds a stop or a removal.
const changePatience = 5 * time.Minute

// A made is the container and volume behind a sandbox from a template.
type made struct {
	gateway *Gateway
	name    string
	plan    atomic.Pointer[plan]

	// turn has a value while the container is started, stopped or removed. A
	// channel, so that a start can give up waiting.
	turn  chan struct{}
	saved state.Sandbox // guarded by turn; what is on disk
	// gone is closed by the removal.
	gone chan struct{}

	mu       sync.Mutex
	busy     int       // guarded by mu; the uses under way
	lastUsed time.Time // guarded by mu
	usage    Size      // guarded by mu
	measured bool      // guarded by mu; set if no use began or ended since usage was asked for
}

// A plan is what a sandbox has from its template. A reload replaces it.
type plan struct {
	template   config.Template
	workspaces provision.Provisioner
}

func (g *Gateway) newMade(name string, t config.Template, saved state.Sandbox) (*made, error) {
	workspaces, err := g.workspaces(t)
	if err != nil {
		return nil, err
	}
	m := &made{gateway: g, name: name, turn: make(chan struct{}, 1), gone: make(chan struct{}), saved: saved, lastUsed: saved.LastUsed}
	m.plan.Store(&plan{t, workspaces})
	return m, nil
}

// inTurn runs change when no other is under way, unless one has removed the sandbox.
func (m *made) inTurn(ctx context.Context, change func() error) error {
	select {
	case m.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-m.turn }()
	if isClosed(m.gone) {
		return wasRemoved(m.name)
	}
	return change()
}

func wasRemoved(name string) error {
	return fault.New(fault.NotFound, "sandbox %s has been removed", name)
}

// save needs the turn. It writes only what is new.
func (m *made) save(stopped bool) error {
	next := m.saved
	m.mu.Lock()
	next.LastUsed, next.Stopped = m.lastUsed, stopped
	if m.busy > 0 {
		next.LastUsed = m.gateway.clock.Now().UTC()
	}
	m.mu.Unlock()
	if next.Stopped == m.saved.Stopped && next.LastUsed.Equal(m.saved.LastUsed) {
		return nil
	}
	if err := m.gateway.dir.SaveSandbox(m.name, next); err != nil {
		return err
	}
	m.saved = next
	return nil
}

// wake comes before each runner, so every call finds its container running.
func (m *made) wake(ctx context.Context) error {
	return m.inTurn(ctx, func() error {
		// First, so that no crash leaves a container running that nothing will stop.
		if err := m.save(false); err != nil {
			return err
		}
		return m.plan.Load().workspaces.Start(ctx, m.name)
	})
}

// Start returns once the sandbox is ready, and counts as a use.
func (a *Access) Start(ctx context.Context) error { return a.sandbox.start(ctx) }

func (s *sandbox) start(ctx context.Context) error {
	defer s.use()()
	_, err := s.link.Runner(ctx)
	return err
}

// Stop ends all that runs in a sandbox from a template, until its next call.
func (a *Access) Stop(ctx context.Context) error {
	s := a.sandbox
	if err := a.checkOwner("stop"); err != nil {
		return err
	}
	if s.made == nil {
		return fault.New(fault.Forbidden, "sandbox %s was registered, so the gateway does not stop it", s.settings.Name)
	}
	return s.made.inTurn(ctx, func() error {
		return s.stop(context.WithoutCancel(ctx), s.link.Stop(), "client", a.caller.Name())
	})
}

// stop needs the turn, and what link.Stop returned. why is logged.
func (s *sandbox) stop(ctx context.Context, endRunner func(), why ...any) error {
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	endRunner()
	if err := s.made.plan.Load().workspaces.Stop(ctx, s.settings.Name); err != nil {
		return fault.New(fault.Unreachable, "%v", err)
	}
	s.log.Info("sandbox stopped", why...)
	s.noteChange("stop", why...)
	return s.made.save(true)
}

// Remove deletes a sandbox from a template, with its workspace. Of a registered
// one it ends the commands, and leaves the container or host as it is.
func (a *Access) Remove(ctx context.Context) error {
	g, s := a.caller.gateway, a.sandbox
	if err := a.checkOwner("remove"); err != nil {
		return err
	}
	if !g.added.beginChange() {
		return errClosing
	}
	defer g.added.changing.Done()
	if s.made == nil {
		return g.forget(s, "client", a.caller.Name())
	}
	return s.made.inTurn(ctx, func() error {
		return g.destroy(context.WithoutCancel(ctx), s, s.link.Stop(), "client", a.caller.Name())
	})
}

// destroy needs the turn, and what link.Stop returned. If the engine fails, the sandbox stays listed.
func (g *Gateway) destroy(ctx context.Context, s *sandbox, endRunner func(), why ...any) error {
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	endRunner()
	if err := s.made.plan.Load().workspaces.Remove(ctx, s.settings.Name); err != nil {
		return fault.New(fault.Unreachable, "%v", err)
	}
	close(s.made.gone)
	return g.forget(s, why...)
}

// forget frees the name only when nothing can write under it any more.
func (g *Gateway) forget(s *sandbox, why ...any) error {
	name := s.settings.Name
	if s = g.withdraw(s); s == nil {
		return wasRemoved(name)
	}
	defer g.release(name)
	s.log.Info("sandbox removed", why...)
	s.noteChange("remove", why...)
	return errors.Join(s.close(), g.dir.RemoveSandbox(name))
}
