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

// closePatience is how long a runner that is stopping waits for an edit.
const closePatience = time.Second

// A worker answers the gateway's requests.
type worker struct {
	children *proc.Children
	check    *spawn.Check
	// session is set before the first request.
	session *yamux.Session
	// site is nil until the gateway has sent its Setup.
	site    atomic.Pointer[site]
	leaving atomic.Bool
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
	w := &worker{children: proc.NewChildren(), check: check, commands: map[uint32]*command{}, jobs: map[uint32]job{}}
	w.closing, w.beginClose = context.WithCancel(context.Background())
	return w
}

// serve returns when the gateway has gone.
func (w *worker) serve(gateway io.ReadWriteCloser) error {
	session, err := wire.RunnerSide(gateway)
	if err != nil {
		return err
	}
	w.session = session
	idle := time.AfterFunc(idleAfter, shrink)
	defer idle.Stop()
	for {
		raw, err := session.AcceptStream()
		if err != nil {
			return nil //nolint:nilerr // The end of the stream is the order to stop.
		}
		go func() {
			w.answer(wire.NewStream(raw, wire.Unbounded))
			idle.Reset(idleAfter)
		}()
	}
}

func (w *worker) answer(stream *wire.Stream) {
	var request wire.Request
	if stream.Receive(&request) != nil {
		stream.Reset()
		return
	}
	result, err := w.do(stream, request)
	if w.closing.Err() != nil {
		// The caller learns of the loss from the end of the link. An answer would
		// pass for the command's own exit, and invite a call to a dying runner.
		return
	}
	result.Done = true
	if err != nil {
		result = wire.Event{Fault: fault.From(err)}
	}
	// The gateway resets the stream once it has this, which frees both ends.
	_ = stream.Send(result)
}

func (w *worker) do(stream *wire.Stream, r wire.Request) (wire.Event, error) {
	s := w.site.Load()
	switch {
	case s == nil && r.Setup != nil:
		s, err := newSite(*r.Setup, w.children, w.session)
		if err != nil {
			return wire.Event{}, err
		}
		if err := s.startCheck(w.check); err != nil {
			return wire.Event{}, err
		}
		w.site.Store(s)
		return wire.Event{Info: &s.info}, nil
	case s == nil:
		return wire.Event{}, fault.New(fault.Internal, "the runner has not been set up")
	case r.Run != nil:
		return w.run(s, stream, r.Run)
	case r.Signal != nil:
		return wire.Event{}, w.signal(*r.Signal)
	case r.Release != nil:
		w.release(*r.Release)
		return wire.Event{}, nil
	case r.Locate != nil:
		return wire.Event{Location: locate(s.editor, *r.Locate)}, nil
	case r.Lock != nil:
		return wire.Event{}, w.check.SetLock(*r.Lock)
	case r.Rules != nil:
		return wire.Event{}, w.check.SetRules(*r.Rules)
	case r.Denials:
		return wire.Event{}, w.reportDenials(stream)
	case r.Probe:
		return wire.Event{Probe: w.probe(s, stream)}, nil
	case r.Leave:
		w.leaving.Store(true)
		return wire.Event{}, nil
	case r.Edit != nil || r.Read != "" || r.Write != "" || r.Remove != "":
		return w.file(s, stream, r)
	default:
		return wire.Event{}, fault.New(fault.BadInput, "the runner does not know this kind of request, and did nothing: if runner_path is set, mount the runner of this release")
	}
}

// close ends every process that the worker started, after any edit that is under
// way. It gives up an upload.
func (w *worker) close() {
	w.beginClose()
	idle, setIdle := context.WithTimeout(context.Background(), closePatience)
	go func() {
		w.busy.Lock()
		setIdle()
	}()
	<-idle.Done()
	s := w.site.Load()
	if s == nil {
		proc.EndDescendants()
		return
	}
	self := os.Getpid()
	proc.End(func(p proc.Process) bool {
		return p.Parent == self || strings.HasPrefix(p.Getenv(markerVariable), s.marker)
	})
	if w.leaving.Load() {
		s.removeDir()
	}
}
