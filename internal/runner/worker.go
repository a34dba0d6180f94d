package runner

import (
	"context"
	"crypto/ed25519"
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
	// first is the session on the standard streams, and the only one that can start anything.
	// It is set before the first request, and so is session.
	first   *yamux.Session
	session currentSession
	// attached carries each connection that has proved to come from the gateway.
	attached     chan io.ReadWriteCloser
	jobForgotten chan struct{}
	// abandoned is set if no gateway attached within the grace time.
	abandoned atomic.Bool
	// locking is held while the spawn check's lock changes.
	locking sync.Mutex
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
	jobs     map[string]*job     // by id; guarded by mu
	// detachGrace and gatewayKey came with the latest job; guarded by mu, as is listener.
	detachGrace time.Duration
	gatewayKey  ed25519.PublicKey
	listener    io.Closer
}

func newWorker(check *spawn.Check) *worker {
	w := &worker{children: proc.NewChildren(), spawnCheck: check, commands: map[uint32]*command{}, jobs: map[string]*job{}}
	w.attached, w.jobForgotten = make(chan io.ReadWriteCloser), make(chan struct{}, 1)
	w.closing, w.beginClose = context.WithCancel(context.Background())
	return w
}

// serve handles requests until the connection to the gateway ends, and no job is left to wait for another.
func (w *worker) serve(gateway io.ReadWriteCloser) error {
	session, err := wire.RunnerSide(gateway)
	if err != nil {
		return err
	}
	w.first = session
	w.session.Store(session)
	go w.serveSession(session)
	return w.stayForJobs()
}

func (w *worker) serveSession(session *yamux.Session) {
	idle := time.AfterFunc(idleAfter, releaseMemory)
	defer idle.Stop()
	for {
		raw, err := session.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			w.serveStream(session, wire.NewStream(raw, wire.Unbounded))
			idle.Reset(idleAfter)
		}()
	}
}

func (w *worker) serveStream(session *yamux.Session, stream *wire.Stream) {
	var request wire.Request
	if stream.Receive(&request) != nil || session != w.first && !servedWhenAttached(request) {
		stream.Reset()
		return
	}
	result, err := w.dispatch(session, stream, request)
	if w.closing.Err() != nil {
		// Send no result while shutting down. It would look like the command's own exit, and invite another
		// call to this runner. The gateway sees the connection end instead.
		return
	}
	if s := w.sandbox.Load(); err != nil && session == w.first && s != nil && s.fence.check() != nil {
		_ = session.Close() // Nobody listens on a link that has been replaced.
		return
	}
	result.Done = true
	if err != nil {
		result = wire.Event{Fault: fault.From(err)}
	}
	// The gateway resets the stream once it has this, which frees both ends.
	_ = stream.Send(result)
}

func (w *worker) dispatch(session *yamux.Session, stream *wire.Stream, r wire.Request) (wire.Event, error) {
	s := w.sandbox.Load()
	switch {
	case s == nil && r.Setup != nil:
		return w.setUp(*r.Setup)
	case s == nil:
		return wire.Event{}, fault.New(fault.Internal, "the runner has not been set up")
	case r.Run != nil && r.Run.Job != nil:
		return w.startJob(s, stream.ID(), r.Run)
	case r.Run != nil:
		return w.run(s, stream, r.Run)
	case r.Signal != nil:
		return wire.Event{}, w.signal(*r.Signal)
	case r.Follow != nil:
		return w.followJob(stream, *r.Follow)
	case r.Attach != nil:
		return wire.Event{}, s.relayTo(*r.Attach, stream)
	case r.Resume != nil:
		w.resume(*r.Resume)
		return wire.Event{}, nil
	case r.Release != nil:
		w.releaseJob(*r.Release)
		return wire.Event{}, nil
	case r.Locate != nil:
		return wire.Event{Location: locate(s.editor, *r.Locate)}, nil
	case r.Stat != nil:
		return stat(*r.Stat)
	case r.Change != nil:
		return wire.Event{}, w.change(s, stream, *r.Change)
	case r.Restore != nil:
		return wire.Event{}, w.restore(s, stream, *r.Restore)
	case r.ListTree != nil:
		return listTree(s, stream, *r.ListTree)
	case r.ReadTree != nil:
		return wire.Event{}, readTree(s, stream, *r.ReadTree)
	case r.Inspect != nil:
		return wire.Event{Inspection: inspect(*r.Inspect)}, nil
	case r.Forward != nil:
		return wire.Event{}, s.forwardPort(stream, *r.Forward)
	case r.Lock != nil:
		return wire.Event{}, w.setLock(session, *r.Lock)
	case r.Rules != nil:
		return wire.Event{}, w.spawnCheck.SetRules(*r.Rules)
	case r.Answer != nil:
		w.answer(*r.Answer)
		return wire.Event{}, nil
	case r.Denials:
		return wire.Event{}, w.reportDenials(stream, session.CloseChan())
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

// setUp makes the sandbox, while the supervisor compiles the spawn check's rules.
func (w *worker) setUp(setup wire.Setup) (wire.Event, error) {
	var startCheck func(spawn.Config) error
	if setup.SpawnCheck != nil {
		startCheck = w.spawnCheck.Prepare(*setup.SpawnCheck)
	}
	s, err := newSandbox(setup, w.children, &w.session)
	if err == nil && startCheck != nil {
		err = s.startSpawnCheck(startCheck)
	}
	if err != nil {
		return wire.Event{}, err
	}
	w.sandbox.Store(s)
	return wire.Event{Info: &s.info}, nil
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
	_ = os.Remove(s.info.Address.Socket)
	// The directory may be a newer runner's by now.
	if leave := w.leave.Load(); leave != nil && s.fence.check() == nil {
		s.removeDir(leave.KeepHome)
	} else if w.abandoned.Load() {
		s.removeDirIfUnused()
	}
}
