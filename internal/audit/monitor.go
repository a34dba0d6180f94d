package audit

import (
	"context"
	"sync"
	"time"
)

// restFactor is how many times as long as a verification took its report is reused.
// So looking at a long record takes a fiftieth of a core at most, and a short one is checked afresh.
const restFactor = 50

// A Verification is the latest report on a record.
type Verification struct {
	// Report is nil until a verification has ended. CheckedAt is when that began.
	Report    *Report   `json:"report,omitempty"`
	CheckedAt time.Time `json:"checked_at,omitzero"`
	// Running is set while a newer one is under way.
	Running bool `json:"running"`
}

// A Monitor verifies a record when it is asked, once at a time, and keeps the report. It is safe for concurrent use.
type Monitor struct {
	verify func() (Report, error)

	mu      sync.Mutex // guards the rest
	latest  Verification
	err     error
	staleAt time.Time
	done    chan struct{} // closed when the latest run has ended
}

// NewMonitor returns a monitor of the record in dir, whose work ends with ctx.
func NewMonitor(ctx context.Context, dir string) *Monitor {
	return &Monitor{verify: func() (Report, error) { return Verify(ctx, dir, "") }}
}

// Latest begins a verification if none is under way and the last is stale, or again is set.
// It waits for that until ctx ends, and returns the latest report either way.
func (m *Monitor) Latest(ctx context.Context, again bool) (Verification, error) {
	m.mu.Lock()
	if !m.latest.Running && (again || !time.Now().Before(m.staleAt)) {
		m.latest.Running, m.done = true, make(chan struct{})
		go m.run()
	}
	done := m.done
	m.mu.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest, m.err
}

func (m *Monitor) run() {
	began := time.Now()
	report, err := m.verify()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest, m.err, m.staleAt = Verification{Report: &report, CheckedAt: began.UTC()}, err, time.Now().Add(restFactor*time.Since(began))
	close(m.done)
}
