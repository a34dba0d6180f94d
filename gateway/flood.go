package gateway

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sandgate/sandgate/internal/audit"
)

// What a sandbox does by itself needs no token and costs it nothing, so each
// kind of it has a ration of the record.
const (
	rationBurst     = 8 << 20
	rationPerSecond = 1 << 10
	// skippedEvery is how often the record says how much was over a ration.
	skippedEvery = 10 * time.Second
)

// rations are one sandbox's, by kind. The zero value has them all full.
type rations struct {
	mu      sync.Mutex
	left    map[string]*rate.Limiter // guarded by mu
	skipped map[string]int           // guarded by mu
	report  *time.Timer              // guarded by mu; nil unless something was skipped
}

func (r *rations) take(kind string, bytes int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.left == nil {
		r.left = map[string]*rate.Limiter{}
	}
	if r.left[kind] == nil {
		r.left[kind] = rate.NewLimiter(rationPerSecond, rationBurst)
	}
	return r.left[kind].AllowN(time.Now(), bytes)
}

// noteRationed records e if the ration for kind allows, and otherwise counts it.
func (s *sandbox) noteRationed(kind string, e audit.Entry) (within bool, err error) {
	if e = s.redact(e); !s.rations.take(kind, e.Size()) {
		s.skip(kind, 1)
		return false, nil
	}
	return true, s.gateway.write(e)
}

func (s *sandbox) skip(kind string, count int) {
	s.gateway.metrics.skipped.Add(float64(count))
	r := &s.rations
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.report == nil {
		r.skipped, r.report = map[string]int{}, time.AfterFunc(skippedEvery, s.reportSkipped)
	}
	r.skipped[kind] += count
}

func (s *sandbox) reportSkipped() {
	r := &s.rations
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.report == nil {
		return
	}
	r.report.Stop()
	for kind, count := range r.skipped {
		_ = s.note(audit.Entry{Event: audit.Skipped, Op: kind, Count: count})
	}
	r.skipped, r.report = nil, nil
}
