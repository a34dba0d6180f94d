package clients

import (
	"context"
	"sync"

	"golang.org/x/time/rate"

	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

var errDraining = fault.New(fault.Unavailable, "nothing ran: the gateway is stopping. Try again once it is back")

// A Limiter counts each client's calls under way, at every door together.
type Limiter struct {
	Metrics *metrics.Metrics

	mu       sync.Mutex
	clients  map[string]*usage // guarded by mu
	maxCalls int               // guarded by mu
	// draining is guarded by mu. Nothing is added to running once it is set.
	draining bool
	running  sync.WaitGroup
}

// usage is what one client is using. Its fields are guarded by Limiter.mu.
type usage struct {
	rate  *rate.Limiter
	calls int
	// listed ends when the client leaves the configuration.
	listed context.Context
	remove context.CancelCauseFunc
}

// Apply takes the clients and limits of cfg, and ends the calls of any other client.
func (l *Limiter) Apply(cfg *config.Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	clients, perSecond := map[string]*usage{}, cfg.Limits.MaxCallsPerSecond
	for _, client := range cfg.Clients {
		own := l.clients[client.Name]
		if own == nil {
			own = &usage{}
			own.listed, own.remove = context.WithCancelCause(context.Background())
		}
		if own.rate == nil || own.rate.Burst() != perSecond {
			own.rate = rate.NewLimiter(rate.Limit(perSecond), perSecond)
		}
		clients[client.Name] = own
	}
	for name, own := range l.clients {
		if clients[name] == nil {
			own.remove(Removed(name))
		}
	}
	l.clients, l.maxCalls = clients, cfg.Limits.MaxConcurrentCalls
}

// Removed is why the work of a client that has left the configuration ends.
func Removed(client string) error {
	return fault.New(fault.Unauthorized, "client %s was removed from the configuration, which ends its calls", client)
}

// admittedKey finds, in a call's context, the name of the client that it is counted against.
type admittedKey struct{}

// Admit counts a call against a client's limits until done is called, or refuses
// it without waiting. The returned context ends if the client is removed. A call
// that is made with that context is part of this one, and is not counted again.
func (l *Limiter) Admit(ctx context.Context, client string) (_ context.Context, done func(), err error) {
	if ctx.Value(admittedKey{}) == client {
		return ctx, func() {}, nil
	}
	own, limit, err := l.count(client)
	if limit != "" {
		l.Metrics.Limited.WithLabelValues(client, limit).Inc()
	}
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, admittedKey{}, client))
	unhook := context.AfterFunc(own.listed, func() { cancel(context.Cause(own.listed)) })
	return ctx, func() {
		unhook()
		cancel(nil)
		l.mu.Lock()
		defer l.mu.Unlock()
		own.calls--
		l.running.Done()
	}, nil
}

// count adds a call to the client's usage, or returns the key of the limit that is in the way.
func (l *Limiter) count(client string) (own *usage, limit string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch own = l.clients[client]; {
	case l.draining:
		return nil, "", errDraining
	case own == nil:
		return nil, "", Removed(client)
	case own.calls >= l.maxCalls:
		return nil, "max_concurrent_calls", fault.New(fault.TooMany, "nothing ran: client %s has %d calls under way, and limits.max_concurrent_calls is %d. Try again when one has ended", client, own.calls, l.maxCalls)
	case !own.rate.Allow():
		return nil, "max_calls_per_second", fault.New(fault.TooMany, "nothing ran: client %s is over limits.max_calls_per_second, which is %d. Try again in a second", client, own.rate.Burst())
	}
	own.calls++
	l.running.Add(1)
	return own, "", nil
}

// Drain refuses every call from now on, and returns a channel that is closed when those under way have ended.
func (l *Limiter) Drain() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.draining = true
	ended := make(chan struct{})
	go func() {
		l.running.Wait()
		close(ended)
	}()
	return ended
}

// Ready returns nil, or why no call is admitted.
func (l *Limiter) Ready() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.draining {
		return errDraining
	}
	return nil
}
