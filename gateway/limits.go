package gateway

import (
	"context"
	"sync"

	"golang.org/x/time/rate"

	"github.com/sandgate/sandgate/internal/fault"
)

var errDraining = fault.New(fault.Unavailable, "nothing ran: the gateway is stopping. Try again once it is back")

// admissions count the calls under way, at every door together.
type admissions struct {
	mu      sync.Mutex
	clients map[string]*allowance // guarded by mu; one for each client of the roster
	// draining is guarded by mu. Nothing is added to running once it is set.
	draining bool
	running  sync.WaitGroup
}

// An allowance is what one client may use, and is using.
type allowance struct {
	rate        *rate.Limiter
	calls, most int // guarded by admissions.mu
	// listed ends when the client leaves the configuration.
	listed context.Context
	remove context.CancelCauseFunc
}

// follow takes the clients and limits of r, and ends the calls of any other client.
func (a *admissions) follow(r *roster) {
	a.mu.Lock()
	defer a.mu.Unlock()
	clients, perSecond := map[string]*allowance{}, r.Limits.MaxCallsPerSecond
	for name := range r.byName {
		own := a.clients[name]
		if own == nil {
			own = &allowance{}
			own.listed, own.remove = context.WithCancelCause(context.Background())
		}
		if own.rate == nil || own.rate.Burst() != perSecond {
			own.rate = rate.NewLimiter(rate.Limit(perSecond), perSecond)
		}
		own.most, clients[name] = r.Limits.MaxConcurrentCalls, own
	}
	for name, own := range a.clients {
		if clients[name] == nil {
			own.remove(clientRemoved(name))
		}
	}
	a.clients = clients
}

func clientRemoved(name string) error {
	return fault.New(fault.Unauthorized, "client %s was removed from the configuration, which ends its calls", name)
}

// Admit counts a call against the caller's limits until done is called, or
// refuses it without waiting. The call's context ends if the client is removed.
// [Access.Exec] admits its own call.
func (c *Caller) Admit(ctx context.Context) (call context.Context, done func(), err error) {
	a := &c.gateway.admissions
	a.mu.Lock()
	defer a.mu.Unlock()
	own := a.clients[c.Name()]
	switch {
	case a.draining:
		return nil, nil, errDraining
	case own == nil:
		return nil, nil, clientRemoved(c.Name())
	case own.calls >= own.most:
		c.gateway.metrics.limited.WithLabelValues(c.Name(), "max_concurrent_calls").Inc()
		return nil, nil, fault.New(fault.TooMany, "nothing ran: client %s has %d calls under way, and limits.max_concurrent_calls is %d. Try again when one has ended", c.Name(), own.calls, own.most)
	case !own.rate.Allow():
		c.gateway.metrics.limited.WithLabelValues(c.Name(), "max_calls_per_second").Inc()
		return nil, nil, fault.New(fault.TooMany, "nothing ran: client %s is over limits.max_calls_per_second, which is %d. Try again in a second", c.Name(), own.rate.Burst())
	}
	own.calls++
	a.running.Add(1)
	call, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(own.listed, func() { cancel(context.Cause(own.listed)) })
	return call, func() {
		unhook()
		cancel(nil)
		a.mu.Lock()
		defer a.mu.Unlock()
		own.calls--
		a.running.Done()
	}, nil
}

// runAdmitted is run for the doors that leave the limits to the gateway.
func (a *Access) runAdmitted(ctx context.Context, tool string, cmd command) (Exit, error) {
	ctx, done, err := a.caller.Admit(ctx)
	if err != nil {
		return Exit{}, err
	}
	defer done()
	size := len(cmd.script)
	for _, word := range append(cmd.envList(), cmd.argv...) {
		size += len(word)
	}
	if most := a.caller.gateway.Limits().MaxBodyBytes; int64(size) > most {
		return Exit{}, fault.New(fault.TooLarge, "nothing ran: the command and its variables are over %d bytes (limits.max_body_bytes): send large data on stdin", most)
	}
	return a.run(ctx, tool, cmd)
}

// Drain refuses every call from now on, and returns a channel that is closed
// when those under way have ended. Jobs do not count: nobody could read them.
func (g *Gateway) Drain() (idle <-chan struct{}) {
	a := &g.admissions
	a.mu.Lock()
	defer a.mu.Unlock()
	a.draining = true
	ended := make(chan struct{})
	go func() {
		a.running.Wait()
		close(ended)
	}()
	return ended
}

// Ready returns nil, or why the gateway takes no calls.
func (g *Gateway) Ready() error {
	g.admissions.mu.Lock()
	defer g.admissions.mu.Unlock()
	if g.admissions.draining {
		return errDraining
	}
	return nil
}
