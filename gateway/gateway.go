// Package gateway is the only way to a sandbox. It identifies a caller, asks the
// policy, and has the sandbox's runner do what is allowed. The front doors, in
// the packages below this one, translate a protocol into its calls.
//
// The errors that a caller is meant to read are *fault.Error values.
package gateway

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/runnerbin"
	"github.com/sandgate/sandgate/internal/state"
)

// A Gateway holds the clients and sandboxes of one configuration. It is safe
// for concurrent use.
type Gateway struct {
	dir *state.Dir
	log *slog.Logger
	// clock tells when what is idle expires.
	clock clockwork.Clock
	// tokens are hidden in the log, and never in what a sandbox prints.
	tokens  mask.Set
	runners *runnerbin.Store
	roster  atomic.Pointer[roster]
}

// New checks the tokens and policies, and begins to connect to each sandbox.
// One that is down is no error.
func New(cfg *config.Config, dir *state.Dir, log *slog.Logger, clock clockwork.Clock) (*Gateway, error) {
	g := &Gateway{dir: dir, clock: clock, runners: runnerbin.New(log)}
	g.log = g.tokens.Logger(log)
	r, err := g.newRoster(cfg)
	if err != nil {
		return nil, err
	}
	g.roster.Store(r)
	return g, nil
}

// Limits returns the bounds that the doors enforce.
func (g *Gateway) Limits() config.Limits { return g.roster.Load().Limits }

// Close ends every runner, and with it every command.
func (g *Gateway) Close() error {
	return closeAll(g.roster.Load().configured)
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
