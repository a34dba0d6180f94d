package runner

import (
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/runner/spawn"
	"github.com/sandgate/sandgate/internal/wire"
)

// closeTimeout is how long a runner that is stopping waits for an edit.
const closeTimeout = time.Second

// A worker answers the gateway's requests.
type worker struct {
	children   *proc.Children
	spawnCheck *spawn.Check
	// session is set before the first request.
	session *yamux.Session
	// sandbox is nil until the gateway has sent its Setup.
	sandbox atomic.Pointer[sandbox]
	// leave is nil unless the gateway has said that it ends the link.
	leave atomic.Pointer[wire.Leave]
	// busy is read-locked while a command starts or a file changes, and locked for good by close.
	busy sync.RWMutex
	// closing ends when close begins.
	closing    context.Context
	beginClose context.CancelFunc

	mu       sync.Mutex
	commands map[uint32]*command // by stream; guarded by mu
	jobs     map[uint32]job      // likewise
}

func newWorker(check *spawn.Check) *worker {
	w := &worker{children: proc.NewChildren(), spawnCheck: check, commands: map[uint32]*command{}, jobs: map[uint32]job{}}
	w.closing, w.beginClose = context.WithCancel(context.Background())
	return w
}

// serve handles requests until the connection to the gateway ends.
func (w *worker) serve(gateway io.ReadWriteCloser) error {
	session, err := wire.RunnerSide(gateway)
	if err != nil {
		return err
	}
	w.session = session
	idle := time.AfterFunc(idleAfter, releaseMemory)
	defer idle.Stop()
	for {
		raw, err := session.AcceptStream()
		if err != nil {
			return nil //nolint:nilerr // The end of the stream is the signal to stop.
		}
		go func() {
			w.serveStream(wire.NewStream(raw, wire.Unbounded))
			idle.Reset(idleAfter)
		}()
	}
}

func (w *worker) serveStream(stream *wire.Stream) {
	var request wire.Request
	if stream.Receive(&request) != nil {
		stream.Reset()
		return
	}
	result, err := w.dispatch(stream, request)
	if w.closing.Err() != nil {
		// Send no result while shutting down. It would look like the command's own exit, and invite another
		// call to this runner. The gateway sees the connection end instead.
		return
	}
	if s := w.sandbox.Load(); err != nil && s != nil && s.fence.check() != nil {
		_ = w.session.Close() // Nobody listens on a link that has been replaced.
		return
	}
	result.Done = true
	if err != nil {
		result = wire.Event{Fault: fault.From(err)}
	}
	// The gateway resets the stream once it has this, which frees both ends.
	_ = stream.Send(result)
}

func (w *worker) dispatch(stream *wire.Stream, r wire.Request) (wire.Event, error) {
	s := w.sandbox.Load()
	switch {
	case s == nil && r.Setup != nil:
		s, err := newSandbox(*r.Setup, w.children, w.session)
		if err != nil {
			return wire.Event{}, err
		}
		if err := s.startSpawnCheck(w.spawnCheck); err != nil {
			return wire.Event{}, err
		}
		w.sandbox.Store(s)
		return wire.Event{Info: &s.info}, nil
	case s == nil:
		return wire.Event{}, fault.New(fault.Internal, "the runner has not been set up")
	case r.Run != nil:
		return w.run(s, stream, r.Run)
	case r.Signal != nil:
		return wire.Event{}, w.signal(*r.Signal)
	case r.Release != nil:
		w.releaseJob(*r.Release)
		return wire.Event{}, nil
	case r.Locate != nil:
		return wire.Event{Location: locate(s.editor, *r.Locate)}, nil
	case r.Stat != nil:
		return stat(*r.Stat)
	case r.Change != nil:
		return wire.Event{}, w.change(s, stream, *r.Change)
	case r.Inspect != nil:
		return wire.Event{Inspection: inspect(*r.Inspect)}, nil
	case r.Lock != nil:
		return wire.Event{}, w.spawnCheck.SetLock(*r.Lock)
	case r.Rules != nil:
		return wire.Event{}, w.spawnCheck.SetRules(*r.Rules)
	case r.Answer != nil:
		w.spawnCheck.Answer(*r.Answer)
		return wire.Event{}, nil
	case r.Denials:
		return wire.Event{}, w.reportDenials(stream)
	case r.Probe:
		return wire.Event{Probe: w.probe(s, stream)}, nil
	case r.Leave != nil:
		w.leave.Store(r.Leave)
		return wire.Event{}, nil
	case r.Edit != nil || r.Read != "" || r.Write != "" || r.Remove != "":
		return w.serveFile(s, stream, r)
	default:
		return wire.Event{}, fault.New(fault.BadInput, "the runner does not know this kind of request, and did nothing: if runner_path is set, mount the runner of this release")
	}
}

// close ends every process that the worker started. It first waits briefly for edits in progress,
// and abandons uploads.
func (w *worker) close() {
	w.beginClose()
	idle, setIdle := context.WithTimeout(context.Background(), closeTimeout)
	go func() {
		w.busy.Lock()
		setIdle()
	}()
	<-idle.Done()
	s := w.sandbox.Load()
	if s == nil {
		proc.EndDescendants()
		return
	}
	self := os.Getpid()
	proc.End(func(p proc.Process) bool {
		return p.Parent == self || strings.HasPrefix(p.Getenv(markerVariable), s.markerPrefix)
	})
	// The directory may be a newer runner's by now.
	if leave := w.leave.Load(); leave != nil && s.fence.check() == nil {
		s.removeDir(leave.KeepHome)
	}
}
