package link

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-yamux/v5"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/tail"
	"github.com/sandgate/sandgate/internal/wire"
)

// The largest messages that a runner may send.
const (
	maxOutputEvent = 2 * wire.ChunkSize
	maxEvent       = 32 << 20
)

// A Runner is one process in a sandbox. Once it is lost, every request fails:
// none is ever repeated, since it may have begun.
type Runner struct {
	Info wire.Info

	sandbox string
	session *yamux.Session
	stderr  tail.Buffer
	// reads counts the reads from the runner. silentAt is that count when it last missed a deadline.
	reads, silentAt atomic.Int64
	// denials counts those of its spawn check that have been passed on.
	denials atomic.Int64
	// rules and unlocked are what its spawn check was last told; guarded by Link.updating.
	rules    *wire.SpawnCheck
	unlocked bool
	// setupID and hasTunnel are from its Setup, and hold for the earlier runners too.
	setupID   string
	hasTunnel bool

	earlierMu sync.Mutex
	earlier   map[string]*attachment // by name; guarded by earlierMu
}

// An exchange is a request in progress, with its stream. It must be closed.
type exchange struct {
	*wire.Stream
	runner          *Runner
	ctx             context.Context
	stopWatchingCtx func() bool
	stopDeadline    func()
	event           wire.Event
	// questions counts those that are being answered.
	questions atomic.Int32
}

func (r *Runner) open(ctx context.Context, request wire.Request, limit int, d deadline) (*exchange, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if r.silent() {
		return nil, fault.New(fault.Unreachable, "sandbox %s does not answer, and may be paused or cut off. Nothing ran: try again", r.sandbox)
	}
	ctx, stopDeadline := r.withDeadline(ctx, d)
	raw, err := r.session.OpenStream(ctx)
	if err != nil {
		stopDeadline()
		return nil, fault.New(fault.Unreachable, "sandbox %s was lost%s. Nothing ran: try again", r.sandbox, r.lastWords())
	}
	e := &exchange{Stream: wire.NewStream(raw, limit), runner: r, ctx: ctx, stopDeadline: stopDeadline}
	e.stopWatchingCtx = context.AfterFunc(ctx, e.Reset)
	if err := e.Send(request); err != nil {
		defer e.close()
		return nil, e.lostError()
	}
	return e, nil
}

func (e *exchange) close() {
	e.stopWatchingCtx()
	e.Reset()
	e.stopDeadline()
}

// next returns the runner's next event, which is valid until next is called again.
func (e *exchange) next() (*wire.Event, error) {
	e.event = wire.Event{Data: e.event.Data[:0]}
	if err := e.Receive(&e.event); err != nil {
		return nil, e.lostError()
	}
	if f := e.event.Fault; f != nil {
		return nil, sanitizeFault(f)
	}
	return &e.event, nil
}

func (e *exchange) lostError() error {
	if err := context.Cause(e.ctx); err != nil {
		return err
	}
	return fault.New(fault.Unreachable, "sandbox %s was lost during the call%s. The outcome is unknown: check what was done before you repeat it", e.runner.sandbox, e.runner.lastWords())
}

// sanitizeFault limits the codes that a runner may send, so that it cannot fake a denial or a bad token.
func sanitizeFault(f *fault.Error) error {
	switch f.Code {
	case fault.BadInput, fault.Forbidden, fault.NotFound, fault.Conflict, fault.TooLarge, fault.TooMany:
		return &fault.Error{Code: f.Code, Message: f.Message}
	default:
		return &fault.Error{Code: fault.Unreachable, Message: f.Message}
	}
}

// ask makes a request that has one answer.
func (r *Runner) ask(ctx context.Context, request wire.Request, approve Approver) (*wire.Event, error) {
	d := fileDeadline
	if request.Inspect != nil {
		d = inspectDeadline
	}
	e, err := r.open(ctx, request, maxEvent, d)
	if err != nil {
		return nil, err
	}
	defer e.close()
	return e.nextApproved(approve)
}

// lastWords is what the runner or its transport last wrote to stderr, ready to append.
func (r *Runner) lastWords() string {
	if text := r.stderr.String(); text != "" {
		return " (" + text + ")"
	}
	return ""
}

// Probe asks the runner for the credentials and sockets that would let commands bypass the gateway.
func (r *Runner) Probe(ctx context.Context) (wire.Probe, error) {
	result, err := r.ask(ctx, wire.Request{Probe: true}, nil)
	if err != nil {
		return wire.Probe{}, err
	}
	if result.Probe == nil {
		return wire.Probe{}, fault.New(fault.Unreachable, "the runner of sandbox %s did not say what it found", r.sandbox)
	}
	return *result.Probe, nil
}
