package events

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/time/rate"

	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
)

// skippedInterval is how often the record says how many events were over a quota.
const skippedInterval = 10 * time.Second

// A Recorder publishes the events of one sandbox, or of the gateway itself, with
// their secrets hidden. It is safe for concurrent use once its exported fields are set.
type Recorder struct {
	Log     *Log
	Metrics *metrics.Metrics
	Clock   clockwork.Clock
	// Redact makes an entry fit to be stored.
	Redact func(audit.Entry) audit.Entry
	// Published, which may be nil, gets each entry once it is in the record.
	Published func(audit.Entry)
	// Each Quota may put Burst bytes in the record at once, and then PerSecond each second.
	Burst, PerSecond int

	quotas sync.Map // from Quota to *rate.Limiter

	mu      sync.Mutex
	skipped map[Quota]int // guarded by mu; not nil while a report is due
}

// A Quota names a kind of event that costs its sender nothing, and so must not
// be able to fill the disk. Client is set where each client has a quota of its own.
type Quota struct{ Kind, Client string }

// Record publishes e, and returns it as it was stored. The error is one that a caller may read.
func (r *Recorder) Record(e audit.Entry) (audit.Entry, error) {
	e = r.Redact(e)
	return e, r.publish(e)
}

// Note is Record for something that has happened whether or not it can be
// written. The record counts a line that could not be as lost.
func (r *Recorder) Note(e audit.Entry) { _, _ = r.Record(e) }

// RecordWithin publishes e if q has room for it, and otherwise only counts it.
func (r *Recorder) RecordWithin(q Quota, e audit.Entry) (hadRoom bool, err error) {
	e = r.Redact(e)
	left, _ := r.quotas.LoadOrStore(q, rate.NewLimiter(rate.Limit(r.PerSecond), r.Burst))
	if !left.(*rate.Limiter).AllowN(r.Clock.Now(), e.Size()) {
		r.Skip(q, 1)
		return false, nil
	}
	return true, r.publish(e)
}

func (r *Recorder) publish(e audit.Entry) error {
	err := r.Log.publish(&e)
	if err == nil {
		if r.Published != nil {
			r.Published(e)
		}
		return nil
	}
	r.Metrics.Unwritten.Inc()
	if onFile, ok := errors.AsType[*fs.PathError](err); ok {
		err = onFile.Err // The gateway's paths are not a caller's to know.
	}
	return fault.New(fault.Internal, "refused, and nothing was done, since the gateway cannot write its record (%v): the operator should check the state directory", err)
}

// Skip counts events that get no line of their own. A "skipped" line soon gives their sum.
func (r *Recorder) Skip(q Quota, count int) {
	r.Metrics.Skipped.Add(float64(count))
	r.mu.Lock()
	first := r.skipped == nil
	if first {
		r.skipped = map[Quota]int{}
	}
	r.skipped[q] += count
	r.mu.Unlock()
	if first {
		r.Clock.AfterFunc(skippedInterval, r.Flush)
	}
}

// Flush writes the "skipped" lines that are due.
func (r *Recorder) Flush() {
	r.mu.Lock()
	skipped := r.skipped
	r.skipped = nil
	r.mu.Unlock()
	for q, count := range skipped {
		r.Note(audit.Entry{Event: audit.Skipped, Op: q.Kind, Client: q.Client, Count: count})
	}
}
