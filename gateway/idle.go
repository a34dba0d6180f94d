package gateway

import (
	"time"

	"github.com/sandgate/sandgate/internal/state"
)

// The bounds on how often a sandbox is looked at. A crash forgets at most that much of its use.
const (
	leastTendPause = 50 * time.Millisecond
	mostTendPause  = time.Minute
)

// tend stops and removes s when it has been idle for long enough, until it or the gateway is gone.
func (g *Gateway) tend(s *sandbox) {
	m := s.made
	pause := m.tendPause()
	ticker := g.clock.NewTicker(pause)
	g.tending.Go(func() {
		defer ticker.Stop()
		for failing := false; ; {
			err := m.inTurn(g.ctx, func() error { return g.expire(g.current(s)) })
			if err != nil && !failing && g.ctx.Err() == nil && !isClosed(m.gone) {
				s.log.Warn("cannot look after an idle sandbox, and will keep trying", "error", err)
			}
			failing = err != nil
			if now := m.tendPause(); now != pause {
				pause = now
				ticker.Reset(pause)
			}
			select {
			case <-ticker.Chan():
			case <-m.gone:
				return
			case <-g.ctx.Done():
				return
			}
		}
	})
}

func (m *made) tendPause() time.Duration {
	t := &m.plan.Load().template
	return min(max(min(t.StopAfter, t.RemoveAfter)/4, leastTendPause), mostTendPause)
}

// expire needs the turn.
func (g *Gateway) expire(s *sandbox) error {
	m := s.made
	m.mu.Lock()
	idle := g.clock.Since(m.lastUsed)
	remove := s.origin.unusable == nil && idle >= m.plan.Load().template.RemoveAfter
	stop := !m.saved.Stopped && idle >= m.plan.Load().template.StopAfter
	if m.busy > 0 || !remove && !stop {
		m.mu.Unlock()
		return m.save(m.saved.Stopped)
	}
	// Under mu, so that a call either was counted or gets the next runner.
	endRunner := s.link.Stop()
	m.mu.Unlock()
	if remove {
		return g.destroy(g.ctx, s, endRunner, "idle", idle.Round(time.Second))
	}
	return s.stop(g.ctx, endRunner, "idle", idle.Round(time.Second))
}

// startsStopped reports whether a sandbox should wait for its first call before it connects.
func (m *made) startsStopped(saved state.Sandbox) bool {
	return saved.Stopped || m.gateway.clock.Since(saved.LastUsed) >= m.plan.Load().template.StopAfter
}

// describe adds to status what only a sandbox from a template has.
func (m *made) describe(status *Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	status.LastUsed = m.lastUsed
	if u := m.usage; u.Limit > 0 {
		status.Size = &u
	}
}
