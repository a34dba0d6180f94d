package gateway

import "sync"

// use marks the sandbox as busy until done is called, which may be more than
// once. Every command, file transfer and job holds it, from before it asks for
// the runner, so that the sandbox is not stopped for being idle.
func (s *sandbox) use() (done func()) {
	m := s.made
	if m == nil {
		return func() {}
	}
	m.count(1)
	return sync.OnceFunc(func() { m.count(-1) })
}

func (m *made) count(change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.busy += change
	m.lastUsed, m.measured = m.gateway.clock.Now().UTC(), false
	if change < 0 && m.usage.Over {
		m.gateway.measureSoon() // The call may have freed space.
	}
}
