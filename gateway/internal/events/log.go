// Package events owns the gateway's one ordered log of what happens. The record
// on disk is the log's first reader, and the only one that a publisher waits
// for. Any number of others follow it with [Log.After].
package events

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sandgate/sandgate/internal/audit"
)

// keep is how many of the latest events a reader can still get from a Log.
const keep = 1024

var (
	// ErrBehind means that events which a reader has not seen are now only in the record.
	ErrBehind = errors.New("the reader fell too far behind")
	// ErrClosed means that the log takes and gives no more events.
	ErrClosed = errors.New("the record is closed")
)

// A Log is safe for concurrent use.
type Log struct {
	write func(*audit.Entry) error
	// turn holds a value while an event is written, so that the record and the readers get one order.
	turn   chan struct{}
	closed chan struct{}

	mu      sync.Mutex
	latest  []audit.Entry // guarded by mu; oldest first
	dropped uint64        // guarded by mu; the Seq of the newest event that left latest
	changed chan struct{} // guarded by mu; closed and replaced by each event
}

// NewLog returns a log that passes each event to write, one at a time. That
// function stores the event and gives it its Seq, as [audit.Writer.Write] does.
func NewLog(write func(*audit.Entry) error) *Log {
	return &Log{write: write, turn: make(chan struct{}, 1), closed: make(chan struct{}), changed: make(chan struct{})}
}

// Publish returns once e is in the record. If it cannot be written, no reader sees it.
func (l *Log) Publish(e audit.Entry) error { return l.publish(&e) }

// publish also gives e its Seq and Time.
func (l *Log) publish(e *audit.Entry) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-l.closed:
		return ErrClosed
	}
	err := l.write(e)
	if err == nil {
		l.add(*e)
	}
	return err
}

func (l *Log) add(e audit.Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.latest) == keep {
		l.dropped, l.latest = l.latest[0].Seq, l.latest[1:]
	}
	l.latest = append(l.latest, e)
	close(l.changed)
	l.changed = make(chan struct{})
}

// After returns the events of this run whose Seq is above seq, in order. It waits until there is one.
func (l *Log) After(ctx context.Context, seq uint64) ([]audit.Entry, error) {
	for closed := false; ; {
		l.mu.Lock()
		latest, dropped, changed := l.latest, l.dropped, l.changed
		l.mu.Unlock()
		if seq < dropped {
			return nil, ErrBehind
		}
		if i := slices.IndexFunc(latest, func(e audit.Entry) bool { return e.Seq > seq }); i >= 0 {
			return slices.Clone(latest[i:]), nil
		} else if closed {
			return nil, ErrClosed
		}
		select {
		case <-changed:
		case <-l.closed:
			closed = true // One more look finds the last event.
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Span returns the least Seq that [Log.After] still takes, and that of the latest event.
func (l *Log) Span() (least, latest uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.latest); n > 0 {
		latest = l.latest[n-1].Seq
	}
	return l.dropped, latest
}

// Close waits for the event that is being written, and ends every reader's wait.
func (l *Log) Close() {
	l.turn <- struct{}{}
	close(l.closed)
}
