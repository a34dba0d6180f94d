// Package notify posts requests for approval, and merges, to the webhooks in the
// configuration. It follows the log of events, so no call ever waits for it.
package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/mask"
)

// A Notifier is safe for concurrent use once its exported fields are set.
type Notifier struct {
	Events  *events.Log
	Log     *slog.Logger
	Metrics *metrics.Metrics
	// Approval finds a request whole, since the record cuts a long command.
	Approval func(id string) (approvals.Approval, bool)
	// Secrets gets each receiver's URL and signing secret, to hide them in the log and the record.
	Secrets *mask.Set
	// Transport carries the posts. Nil is http.DefaultTransport.
	Transport http.RoundTripper
	// GatewayURL is where people reach the gateway. It may be set later, and until then messages have no link.
	GatewayURL atomic.Pointer[string]

	running sync.WaitGroup

	mu            sync.Mutex
	receivers     []*receiver        // guarded by mu
	stopFollowing context.CancelFunc // guarded by mu; nil while there is no receiver
}

// Prepare checks the receivers of a configuration, and returns the function that puts them in force.
func (n *Notifier) Prepare(settings []config.Receiver) (use func(), err error) {
	next := make([]*receiver, len(settings))
	for i, s := range settings {
		name := fmt.Sprintf("notify[%d]", i)
		if next[i], err = newReceiver(name, s); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return func() { n.use(next) }, nil
}

// use keeps each receiver that has not changed, with its retries, and ends those of the others.
func (n *Notifier) use(next []*receiver) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, r := range next {
		if at := slices.IndexFunc(n.receivers, func(old *receiver) bool { return old.endpoint == r.endpoint }); at >= 0 {
			next[i] = n.receivers[at]
			n.receivers = slices.Delete(n.receivers, at, at+1)
		} else {
			n.Secrets.Add(r.url, r.secret)
			r.ctx, r.cancel = context.WithCancel(context.Background())
		}
	}
	for _, old := range n.receivers {
		old.cancel()
	}
	switch n.receivers = next; {
	case len(next) > 0 && n.stopFollowing == nil:
		var ctx context.Context
		ctx, n.stopFollowing = context.WithCancel(context.Background())
		_, last := n.Events.Span()
		n.running.Go(func() { n.follow(ctx, last) })
	case len(next) == 0 && n.stopFollowing != nil:
		n.stopFollowing()
		n.stopFollowing = nil
	}
}

// Close gives up on every post that has not been delivered.
func (n *Notifier) Close() {
	n.use(nil)
	n.running.Wait()
}

func (n *Notifier) follow(ctx context.Context, seq uint64) {
	for ctx.Err() == nil {
		entries, err := n.Events.After(ctx, seq)
		if errors.Is(err, events.ErrBehind) {
			n.Log.Warn("events came too fast to be read, so a notification may be missing")
			seq, _ = n.Events.Span()
		} else if err != nil {
			return
		}
		for _, e := range entries {
			if m := n.messageFor(e); m != nil {
				n.send(m)
			}
			seq = e.Seq
		}
	}
}

// messageFor returns nil for an event that receivers do not hear of.
func (n *Notifier) messageFor(e audit.Entry) *message {
	if e.Event == audit.Approval && e.Op == approvals.OpRequest {
		if a, found := n.Approval(e.Approval); found {
			return requested(a, n.GatewayURL.Load())
		}
	} else if e.Merged() && e.Evidence != nil {
		return merged(e)
	}
	return nil
}

// send begins to deliver m to each receiver that has room for it.
func (n *Notifier) send(m *message) {
	n.mu.Lock()
	receivers := slices.Clone(n.receivers)
	n.mu.Unlock()
	for _, r := range receivers {
		if !r.backlog.TryAcquire(1) {
			n.Metrics.Notifications.WithLabelValues("dropped").Inc()
			n.Log.Warn("dropped a notification, since too many wait for its receiver", "receiver", r.name, "type", m.Type)
			continue
		}
		n.running.Go(func() {
			defer r.backlog.Release(1)
			outcome := metrics.OK
			if err := r.deliver(n.Transport, m); err != nil {
				outcome = "failed"
				n.Log.Warn("gave up on a notification", "receiver", r.name, "type", m.Type, "error", err)
			}
			n.Metrics.Notifications.WithLabelValues(outcome).Inc()
		})
	}
}
