// Package link is the gateway's end of a runner: it starts one when there is
// none, and makes requests of it. A runner is not trusted, so all that it sends
// is bounded.
package link

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/internal/boot"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// connectTimeout covers a first build of the runner on a slow machine.
	// The backends have shorter limits of their own.
	connectTimeout = 10 * time.Minute
	setupTimeout   = 30 * time.Second
	leaveTimeout   = time.Second
)

// A State is how a link stands.
type State string

// The states. A link that is down or stopped connects at the next request.
const (
	Connecting State = "connecting"
	Ready      State = "ready"
	Down       State = "down"
	Stopped    State = "stopped"
)

// A Target says where and how a runner is started. RunnerPath may be empty.
type Target struct {
	Backend    backends.Backend
	RunnerPath string
	Setup      wire.Setup
	// Standby, unless it is nil, is used in place of a new runner.
	Standby *Standby
}

// Config says how to reach one sandbox.
type Config struct {
	Sandbox string
	Runners boot.Source
	// Starts may be nil.
	Starts *StartQueue
	// Target is called before each runner starts.
	Target func(context.Context) (Target, error)
	// Connected, which may be nil, is called for each runner before any request reaches it.
	Connected func(wire.Info)
	// Rules returns what the spawn check is to judge by, as the same pointer until
	// that changes. Lock returns how the lock stands, and Denied gets each denial.
	// They are needed only if the target asks for that check.
	Rules  func() *wire.SpawnCheck
	Lock   func() wire.Lock
	Denied func(wire.Denial)
	// Stray answers a request for a checkpoint that no command's Ask does, as from a process that has outlived its command.
	Stray func(*Runner, wire.Question) error
	// Tunnel answers what comes through the tunnel, if the target asks for one.
	Tunnel http.Handler
	Log    *slog.Logger
	// Jobs lists the jobs that are running, and all that the gateway still has. Sign answers the challenge
	// of an earlier runner. JobSecret gets each secret variable of a job, as NAME=VALUE.
	Jobs      func() (running, known []string)
	Sign      func(message []byte) ([]byte, error)
	JobSecret func(entry string)
}

// A Link keeps one runner going. It is safe for concurrent use.
type Link struct {
	config Config
	// ctx ends with Close.
	ctx   context.Context
	close context.CancelFunc
	// series and connections make up the id of each connection.
	series      string
	connections atomic.Uint64
	dropHome    atomic.Bool
	keepJobs    atomic.Bool

	mu     sync.Mutex
	latest *attempt // guarded by mu
	// stopped is closed once every runner that Stop took away is gone; guarded by mu.
	stopped chan struct{}

	// updating is held from reading the lock until the runner has it, so that
	// changes arrive in order and a runner that is starting misses none.
	updating sync.Mutex
	checked  []*Runner // guarded by updating; the runners with a spawn check
}

// An attempt is one start of a runner. Its runner and err are set when done is closed.
type attempt struct {
	// cancel is nil in the placeholder that noAttempt returns for a stopped link.
	cancel context.CancelFunc
	done   chan struct{}
	runner *Runner
	err    error
}

// New returns a link that is stopped.
func New(config Config) *Link {
	l := &Link{config: config, latest: noAttempt(), series: rand.Text()}
	l.stopped = l.latest.done
	l.ctx, l.close = context.WithCancel(context.Background())
	return l
}

// Connect begins to start a runner if the link is stopped, and does not wait for it.
func (l *Link) Connect() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state, _ := l.latest.state(); state == Stopped && l.ctx.Err() == nil {
		l.latest = l.begin()
	}
}

func noAttempt() *attempt {
	a := &attempt{done: make(chan struct{}), err: errors.New("it was stopped")}
	close(a.done)
	return a
}

func (a *attempt) state() (State, error) {
	select {
	case <-a.done:
	default:
		return Connecting, nil
	}
	switch {
	case a.cancel == nil:
		return Stopped, nil
	case a.err != nil:
		return Down, a.err
	case a.runner.session.IsClosed():
		return Down, errors.New("the connection was lost" + a.runner.lastWords() + "; the next call reconnects")
	}
	return Ready, nil
}

// State returns how the link stands, its runner if it is ready, and why if it is down.
func (l *Link) State() (State, *Runner, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state, err := l.latest.state()
	if state != Ready {
		return state, nil, err
	}
	if l.latest.runner.silent() {
		return Down, nil, errors.New("it does not answer, and may be paused or cut off; the next call tries again")
	}
	return state, l.latest.runner, nil
}

// Runner returns the running runner, and starts one if there is none. Callers
// that come while one starts share the outcome.
func (l *Link) Runner(ctx context.Context) (*Runner, error) {
	if r := l.connected(); r != nil {
		r.dropIfSilent()
	}
	l.mu.Lock()
	if state, _ := l.latest.state(); (state == Down || state == Stopped) && l.ctx.Err() == nil {
		l.latest = l.begin()
	}
	a := l.latest
	l.mu.Unlock()
	select {
	case <-a.done:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if a.err != nil {
		return nil, fault.New(fault.Unreachable, "sandbox %s is unreachable: %v", l.config.Sandbox, a.err)
	}
	return a.runner, nil
}

// connected returns the runner whose connection is open, or nil.
func (l *Link) connected() *Runner {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state, _ := l.latest.state(); state != Ready {
		return nil
	}
	return l.latest.runner
}

// Await returns once a connection that is under way has an outcome. It starts none.
func (l *Link) Await(ctx context.Context) {
	l.mu.Lock()
	a := l.latest
	l.mu.Unlock()
	select {
	case <-a.done:
	case <-ctx.Done():
	}
}

func (l *Link) begin() *attempt {
	ctx, cancel := context.WithCancel(l.ctx)
	a, stopped := &attempt{done: make(chan struct{}), cancel: cancel}, l.stopped
	lastErr := l.latest.err
	go func() {
		defer cancel()
		<-stopped // Two runners of one sandbox would delete each other's files.
		if a.runner, a.err = l.connect(ctx); a.err != nil && ctx.Err() != nil {
			a.err = errors.New("it was stopped")
		} else if a.err == nil || lastErr == nil || a.err.Error() != lastErr.Error() { // Jobs retry every second.
			l.report(a)
		}
		close(a.done)
		if a.err == nil {
			<-a.runner.session.CloseChan()
			if ctx.Err() == nil {
				_, why := a.state()
				l.config.Log.Warn("sandbox is down", "error", why)
			}
		}
	}()
	return a
}

func (l *Link) report(a *attempt) {
	log := l.config.Log
	if a.err != nil {
		log.Warn("sandbox is down", "error", a.err)
		return
	}
	info := a.runner.Info
	if l.config.Connected != nil {
		l.config.Connected(info)
	}
	log.Info("sandbox is ready", "platform", info.Platform, "shell", info.Shell, "working_dir", info.WorkingDir)
	if len(info.Withheld) > 0 {
		log.Warn("the sandbox has credentials of its own, which weaken the lock; commands do not inherit them unless pass_env lists them", "variables", info.Withheld)
	}
	for _, warning := range info.Warnings {
		log.Warn("sandbox has a limitation", "detail", warning)
	}
}

func (l *Link) connect(ctx context.Context) (*Runner, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	target, err := l.config.Target(ctx)
	if err != nil {
		return nil, err
	}
	setup := target.Setup
	setup.Version, setup.Link = wire.Version, wire.LinkID{Series: l.series, Number: l.connections.Add(1)}
	var r *Runner
	if target.Standby != nil {
		r = target.Standby.runner
	} else {
		leave, err := l.config.Starts.enter(ctx)
		if err != nil {
			return nil, err
		}
		defer leave()
		if r, err = startRunner(ctx, l.config.Runners, target, setup.Tunnel != nil); err != nil {
			return nil, err
		}
	}
	r.sandbox, r.rules, r.setupID, r.hasTunnel = l.config.Sandbox, setup.SpawnCheck, setup.ID, setup.Tunnel != nil
	if r.hasTunnel {
		go l.serveTunnel(r.session)
	} else if target.Standby != nil {
		go refuseStreams(r.session)
	}
	ctx, cancel = context.WithTimeoutCause(ctx, setupTimeout, errors.New("the runner did not answer in time"))
	defer cancel()
	setup.Jobs, _ = l.config.Jobs()
	result, err := r.ask(ctx, wire.Request{Setup: &setup}, nil)
	if err == nil && result.Info == nil {
		err = errors.New("the runner did not describe the sandbox")
	}
	if err == nil {
		r.Info = *result.Info
		r.Info.WorkingDir = setup.WorkingDir
		r.Info.SpawnCheck = r.Info.SpawnCheck && setup.SpawnCheck != nil
		err = l.startSpawnCheck(ctx, r)
	}
	if err != nil {
		_ = r.session.Close()
		return nil, err
	}
	return r, nil
}

// Stop takes the runner away at once, so that the next request starts another.
// In the background it then ends that runner with all that it started, calls
// cleanUp unless that is nil, and closes the channel that it returned.
func (l *Link) Stop(cleanUp func()) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	a, earlier, stopped := l.latest, l.stopped, make(chan struct{})
	l.latest, l.stopped = noAttempt(), stopped
	if a.cancel != nil {
		a.cancel()
	}
	go func() {
		defer close(stopped)
		<-earlier
		if <-a.done; a.runner != nil {
			ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
			defer cancel()
			if !l.keepJobs.Load() {
				a.runner.dismissEarlier(ctx)
				// A runner that misses this leaves its directory for the next one to delete.
				_, _ = a.runner.ask(ctx, wire.Request{Leave: &wire.Leave{KeepHome: !l.dropHome.Load()}}, nil)
			}
			_ = a.runner.session.Close()
		}
		if cleanUp != nil {
			cleanUp()
		}
	}()
	return stopped
}

// DropHome has the runner remove the sandbox's fallback home when it is stopped or closed.
func (l *Link) DropHome() { l.dropHome.Store(true) }

// KeepJobs has Close only hang up, so that runners with jobs wait for the next gateway.
func (l *Link) KeepJobs() { l.keepJobs.Store(true) }

// Close ends the runner, with all that it started. No other is started.
func (l *Link) Close() {
	l.close()
	<-l.Stop(nil)
}
