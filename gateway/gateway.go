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

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/runnerbin"
	"github.com/sandgate/sandgate/internal/state"
)

// A Gateway holds the clients and sandboxes of one configuration. It is safe
// for concurrent use.
type Gateway struct {
	limits config.Limits
	dir    *state.Dir
	log    *slog.Logger
	// clock tells when what is idle expires.
	clock clockwork.Clock
	// tokens are hidden in the log, and never in what a sandbox prints.
	tokens    mask.Set
	runners   *runnerbin.Store
	byToken   map[tokenHash]config.Client
	byKey     map[fingerprint]config.Client
	forges    []config.Forge
	sandboxes []*sandbox
	private   []string // the paths that local sandboxes must not see
}

// New checks the tokens and policies, and begins to connect to each sandbox.
// One that is down is no error.
func New(cfg *config.Config, dir *state.Dir, log *slog.Logger, clock clockwork.Clock) (*Gateway, error) {
	g := &Gateway{limits: cfg.Limits, dir: dir, clock: clock, forges: cfg.Forges, private: cfg.Private, runners: runnerbin.New(log)}
	g.log = g.tokens.Logger(log)
	var err error
	if g.byToken, err = g.loadTokens(cfg); err != nil {
		return nil, err
	}
	if g.byKey, err = loadKeys(cfg, dir); err != nil {
		return nil, err
	}
	for _, settings := range cfg.Sandboxes {
		s, err := g.newSandbox(settings)
		if err != nil {
			return nil, errors.Join(err, g.Close())
		}
		g.sandboxes = append(g.sandboxes, s)
	}
	return g, nil
}

// Limits returns the bounds that the doors enforce.
func (g *Gateway) Limits() config.Limits { return g.limits }

// Close ends every runner, and with it every command.
func (g *Gateway) Close() error {
	errs := make([]error, len(g.sandboxes))
	var closing sync.WaitGroup
	for i, s := range g.sandboxes {
		closing.Go(func() { errs[i] = s.close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}
