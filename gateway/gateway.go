// Package gateway is the only way to a sandbox. It identifies a caller, asks the
// policy, and has the sandbox's runner do what is allowed. The doors, in the
// packages below this one, translate a protocol into its calls. It is itself a
// thin front to the packages in its internal directory.
//
// The errors that a caller is meant to read are *fault.Error values.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/clients"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/gate"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/gateway/internal/notify"
	"github.com/sandgate/sandgate/gateway/internal/recordings"
	"github.com/sandgate/sandgate/gateway/internal/registry"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/gateway/internal/signin"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/runnerbin"
	"github.com/sandgate/sandgate/internal/state"
)

// Requests that are turned away before they name an operation may put this many bytes of each kind in the record.
const (
	refusalBurst     = 32 << 10
	refusalPerSecond = 256
)

// A Gateway holds the clients and sandboxes of a configuration, and the
// sandboxes that were added since. It is safe for concurrent use.
type Gateway struct {
	dir       *state.Dir
	record    *audit.Writer
	verifier  *audit.Monitor
	events    *events.Log
	tokens    clients.Tokens
	clients   atomic.Pointer[clients.Directory]
	sandboxes *registry.Registry
	approvals *approvals.Store
	notifier  *notify.Notifier
	signIns   *signin.Store
	calls     call.Services
	// serving ends when the gateway begins to stop, and with it every Feed.
	serving     context.Context
	stopServing context.CancelFunc
}

// New checks the tokens and policies, and begins to connect to each sandbox.
// One that is down is no error. clock tells when what is timed or idle expires.
func New(cfg *config.Config, dir *state.Dir, log *slog.Logger, clock clockwork.Clock) (_ *Gateway, err error) {
	g := &Gateway{dir: dir}
	g.serving, g.stopServing = context.WithCancel(context.Background())
	masker := mask.Masker{&g.tokens.Set}
	if g.record, err = audit.Open(dir.Path(""), audit.Rotation(cfg.Audit), masker.Logger(log)); err != nil {
		return nil, err
	}
	g.verifier = audit.NewMonitor(g.serving, dir.Path(""))
	g.events = events.NewLog(g.record.Write)
	m := metrics.New(g.sandboxLabels)
	g.calls = call.Services{Limiter: &clients.Limiter{Metrics: m}, Metrics: m, Clock: clock, Recorder: &events.Recorder{
		Log: g.events, Metrics: m, Clock: clock, Burst: refusalBurst, PerSecond: refusalPerSecond,
		Redact: func(e audit.Entry) audit.Entry { return e.Redacted(masker.Text) },
	}}
	g.approvals = approvals.New(approvals.Config{
		Dir: dir, Clock: clock, Log: masker.Logger(log), Metrics: m, Limits: g.Limits, Sandbox: g.sandboxForApprovals, SyncRecord: g.record.Sync,
	})
	g.signIns = signin.Open(dir, clock, log, func(client, salt string) string { return g.clients.Load().OperatorTokenHash(client, salt) })
	g.notifier = &notify.Notifier{Events: g.events, Log: masker.Logger(log), Metrics: m, Approval: g.approvals.Get, Secrets: &g.tokens.Set}
	g.sandboxes = registry.New(&sandbox.Services{
		Dir: dir, Log: masker.Logger(log), Clock: clock, Tokens: &g.tokens, Events: g.events, Metrics: m, Runners: runnerbin.New(log),
		Starts:     link.NewStartQueue(),
		Approvals:  g.approvals,
		Recordings: recordings.NewStore(dir.Path(""), recordings.MaxEach, recordings.MaxTotal),
		NewGuard:   func(s *sandbox.Sandbox) egress.Guard { return &gate.Guard{Sandbox: s, Metrics: m} },
	})
	use, err := g.prepare(cfg)
	if err == nil {
		err = g.sandboxes.Open(cfg, func() {
			use()
			g.calls.Recorder.Note(audit.Entry{Event: audit.Gateway, Op: "start"}) // An operator must be able to lock with a full disk.
		})
	}
	if err != nil {
		g.notifier.Close()
		g.events.Close()
		return nil, errors.Join(err, g.record.Close())
	}
	g.approvals.Load()
	g.signIns.Prune()
	return g, nil
}

// SetURL says where people reach the gateway, with no final slash. Notifications link to the console there.
func (g *Gateway) SetURL(url string) { g.notifier.GatewayURL.Store(&url) }

// prepare reads the credentials, the clients and the receivers of cfg, and returns the function that puts them in force.
func (g *Gateway) prepare(cfg *config.Config) (use func(), err error) {
	for _, c := range cfg.Credentials {
		if _, err := c.Token(); err != nil {
			return nil, err
		}
	}
	useReceivers, err := g.notifier.Prepare(cfg.Notify)
	if err != nil {
		return nil, err
	}
	directory, err := clients.Load(cfg, g.dir, &g.tokens)
	return func() {
		useReceivers()
		g.tokens.Watch(cfg.Forges, cfg.Credentials...)
		g.calls.Limiter.Apply(cfg)
		g.clients.Store(directory)
		g.record.SetRotation(audit.Rotation(cfg.Audit))
	}, err
}

func (g *Gateway) sandboxLabels() (labels []metrics.Sandbox) {
	for _, s := range g.sandboxes.All() {
		status := s.Status()
		labels = append(labels, metrics.Sandbox{Label: s.Label(), State: status.State, Lock: status.Lock.State})
	}
	return labels
}

// Limits returns the bounds that the doors enforce.
func (g *Gateway) Limits() config.Limits { return g.sandboxes.Config().Limits }

// Drain refuses every call from now on, and returns a channel that is closed
// when those under way have ended. Jobs do not count: nobody could read them.
// Calls that wait for an approval end at once, and their requests stay pending.
func (g *Gateway) Drain() (idle <-chan struct{}) {
	defer g.approvals.Release()
	g.stopServing()
	return g.calls.Limiter.Drain()
}

// Ready returns nil, or why the gateway takes no calls.
func (g *Gateway) Ready() error { return g.calls.Limiter.Ready() }

// Close ends every runner, and with it every command. Containers go on running.
func (g *Gateway) Close() error {
	g.stopServing()
	g.approvals.Close()
	err := g.sandboxes.Close()
	g.notifier.Close()
	g.calls.Recorder.Flush()
	g.calls.Recorder.Note(audit.Entry{Event: audit.Gateway, Op: "stop"})
	g.events.Close()
	return errors.Join(err, g.record.Close())
}
