package console

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/audit"
)

const (
	// changeInterval is the least time between two messages of a stream, unless an approval has changed.
	changeInterval = time.Second
	// beatInterval is the most. The script takes a longer silence for a lost gateway.
	beatInterval = 10 * time.Second
	// writeTimeout is how long a browser that has stopped reading keeps its stream.
	writeTimeout = 30 * time.Second
)

func (d *door) liveRoutes() []route {
	return []route{{"GET /ui/events", d.streamChanges}, {"GET /ui/pending", servePending}}
}

// changes counts the gateway's events for all the streams, so that an event costs the same however many are open.
type changes struct {
	follow sync.Once

	mu        sync.Mutex
	all       uint64            // guarded by mu
	bySandbox map[string]uint64 // guarded by mu; the value of all at each sandbox's latest event
	approvals uint64            // guarded by mu; the same for the latest event that every page shows
	urgent    chan struct{}     // guarded by mu; closed and replaced when approvals changes
}

// start begins to follow g when the first stream opens, so that a gateway with no console pays nothing.
func (c *changes) start(g *gateway.Gateway) {
	c.follow.Do(func() {
		c.bySandbox, c.urgent = map[string]uint64{}, make(chan struct{})
		go g.Follow(c.add)
	})
}

func (c *changes) add(e audit.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all++
	if _, watched := c.bySandbox[e.Sandbox]; watched {
		c.bySandbox[e.Sandbox] = c.all
	}
	if e.Event == audit.Approval && e.Op != "read" {
		c.approvals = c.all
		close(c.urgent)
		c.urgent = make(chan struct{})
	}
}

// version returns a number that changes with what a page watches, and a channel that the next approval closes.
func (c *changes) version(watch string) (uint64, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch watch {
	case "":
		return c.approvals, c.urgent
	case watchAll:
		return c.all, c.urgent
	}
	latest, watched := c.bySandbox[watch]
	if !watched {
		c.bySandbox[watch] = c.all
		latest = c.all
	}
	return max(latest, c.approvals), c.urgent
}

// streamChanges tells a tab when to read its page again. A message holds only the number of pending
// approvals. The first is always a change, so a tab that was away catches up.
func (d *door) streamChanges(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	d.changes.start(d.gateway)
	watch := r.Form.Get("watch")
	if watch != "" && !hasSandbox(caller, watch) {
		watch = watchAll
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	tick := time.NewTicker(changeInterval)
	defer tick.Stop()
	var sent uint64
	var sentAt time.Time
	for {
		version, urgent := d.changes.version(watch)
		if changed := version != sent || sentAt.IsZero(); changed || time.Since(sentAt) >= beatInterval {
			if !d.sendChange(w, r, changed) {
				return nil
			}
			sent, sentAt = version, time.Now()
		}
		select {
		case <-tick.C:
		case <-urgent:
		case <-r.Context().Done():
			return nil
		case <-d.options.Stopping:
			return nil
		}
	}
}

// sendChange reports whether the stream may go on, which it may not once the operator's session has ended.
func (d *door) sendChange(w http.ResponseWriter, r *http.Request, changed bool) bool {
	caller, err := d.operator(r)
	if err != nil {
		return false
	}
	event := "beat"
	if changed {
		event = "change"
	}
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // Every server of ours can set one.
	_, err = fmt.Fprintf(w, "event: %s\ndata: %d\n\n", event, countPending(r.Context(), caller))
	return err == nil && control.Flush() == nil
}

// servePending is for a hidden tab, which keeps no stream open, since a browser allows a host only six connections.
func servePending(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = fmt.Fprint(w, countPending(r.Context(), caller))
	return nil
}

func countPending(ctx context.Context, caller *gateway.Caller) int {
	pending, _ := caller.Approvals(ctx, gateway.ApprovalPending) // The page that lists them shows the error.
	return len(pending)
}
