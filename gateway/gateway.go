// Package gateway is the only way to a sandbox. It identifies a caller, asks the
// policy, and has the sandbox's runner do what is allowed. The front doors, in
// the packages below this one, translate a protocol into its calls.
//
// The errors that a caller is meant to read are *fault.Error values.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/runnerbin"
	"github.com/sandgate/sandgate/internal/state"
)

// A Gateway holds the clients and sandboxes of a configuration, and the
// sandboxes that were added since. It is safe for concurrent use.
type Gateway struct {
	dir *state.Dir
	log *slog.Logger
	// clock tells when what is idle expires.
	clock clockwork.Clock
	// tokens are hidden in the log, and never in what a sandbox prints.
	tokens  mask.Set
	runners *runnerbin.Store
	roster  atomic.Pointer[roster]
	added   additions
	// reloading is held by a reload, and while an added sandbox is published.
	reloading  sync.Mutex
	admissions admissions
	record     *audit.Writer
	metrics    *metrics

	// ctx ends with Close, and with it the work that tending counts.
	ctx     context.Context
	cancel  context.CancelFunc
	tending sync.WaitGroup
	// remeasure asks for the workspaces' sizes ahead of time.
	remeasure chan struct{}
}

// New checks the tokens and policies, and begins to connect to each sandbox.
// One that is down is no error.
func New(cfg *config.Config, dir *state.Dir, log *slog.Logger, clock clockwork.Clock) (*Gateway, error) {
	g := &Gateway{dir: dir, clock: clock, runners: runnerbin.New(log), remeasure: make(chan struct{}, 1)}
	g.added.named, g.added.owners = map[string]*sandbox{}, map[string]string{}
	g.log = g.tokens.Logger(log)
	g.metrics = newMetrics(g)
	var err error
	if g.record, err = audit.Open(dir.Path(""), rotation(cfg), g.log); err != nil {
		return nil, err
	}
	r, _, err := g.newRoster(cfg, &roster{})
	if err != nil {
		return nil, errors.Join(err, g.record.Close())
	}
	_ = g.write(audit.Entry{Event: audit.Gateway, Op: "start"}) // An operator must be able to lock with a full disk.
	g.roster.Store(r)
	g.admissions.follow(r)
	for _, s := range r.configured {
		s.connect()
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	if err := g.restore(r); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	for _, t := range cfg.Templates {
		g.tending.Go(func() { g.adopt(r, t) })
	}
	g.watchSizes()
	return g, nil
}

// Limits returns the bounds that the doors enforce.
func (g *Gateway) Limits() config.Limits { return g.roster.Load().Limits }

// Close ends every runner, and with it every command. Containers go on running.
func (g *Gateway) Close() error {
	g.cancel()
	g.added.close()
	g.tending.Wait()
	all := g.all()
	err := closeAll(all)
	for _, s := range all {
		if m := s.made; m != nil {
			err = errors.Join(err, m.inTurn(context.Background(), func() error { return m.save(m.saved.Stopped) }))
		}
	}
	_ = g.write(audit.Entry{Event: audit.Gateway, Op: "stop"})
	return errors.Join(err, g.record.Close())
}

func closeAll(sandboxes []*sandbox) error {
	errs := make([]error, len(sandboxes))
	var closing sync.WaitGroup
	for i, s := range sandboxes {
		closing.Go(func() { errs[i] = s.close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}
