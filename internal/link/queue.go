package link

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxStarts = 32
	// slowStart is how long a start counts against maxStarts, so that sandboxes that hang cannot block the rest.
	slowStart = 5 * time.Second
)

// A StartQueue limits how many runners start at once. A gateway that restarts would
// otherwise start all of them together, and each would be slow enough to time out.
type StartQueue struct{ slots *semaphore.Weighted }

// NewStartQueue returns a queue for links to share.
func NewStartQueue() *StartQueue { return &StartQueue{semaphore.NewWeighted(maxStarts)} }

// enter waits for a turn, which lasts until leave. A nil queue has no limit.
func (q *StartQueue) enter(ctx context.Context) (leave func(), err error) {
	if q == nil {
		return func() {}, nil
	}
	if err := q.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { q.slots.Release(1) })
	timer := time.AfterFunc(slowStart, release)
	return func() {
		timer.Stop()
		release()
	}, nil
}
