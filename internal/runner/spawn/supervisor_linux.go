package spawn

import (
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// A supervisor allows or denies each exec. It runs in the worker's parent process.
type supervisor struct {
	replies sender[reply]
	// These are set before the first exec is received.
	config   Config
	worker   int
	listener listener

	// These belong to the goroutine that judges.
	memory memoryReader
	recent [16]deniedExec
	next   int

	policies atomic.Pointer[policies]
	holds    holds

	mu       sync.Mutex
	callers  []wire.Caller // guarded by mu
	unlocked bool          // guarded by mu
	relockAt time.Duration // guarded by mu; the uptime at which unlocked ends, or 0 for never
}

// policies are a [wire.SpawnCheck], compiled.
type policies struct {
	locked, unlocked *policy.Set
	logOnly          bool
	// asks is set if an operator may lift some rules for one act.
	asks        bool
	checkpoints bool
}

// Supervise serves the [Check] at the other end of socket, until that is closed.
// The worker must be a child of this process.
func Supervise(socket *os.File) {
	s := &supervisor{replies: sender[reply]{to: socket}}
	for requests := wire.Decoding.NewDecoder(socket); ; {
		var req request
		if requests.Decode(&req) != nil {
			return
		}
		if req.Release != nil {
			s.resume(*req.Release)
			continue
		}
		if err := s.apply(req); err != nil {
			s.replies.send(reply{Error: err.Error()})
			continue
		}
		s.replies.send(reply{})
		if req.Start != nil {
			// If the kernel refuses the filter, the worker sends nothing more.
			if s.receiveListener(socket) != nil {
				return
			}
			go s.serveExecs()
		}
	}
}

func (s *supervisor) prepare(start startRequest) error {
	s.config, s.worker = start.Config, start.Worker
	if err := s.memory.chooseMethod(start.Worker, start.Probe); err != nil {
		return err
	}
	if _, err := readLink("/proc/self/cwd"); err != nil {
		return errors.New("it needs /proc to be mounted")
	}
	return nil
}

func (s *supervisor) compile(rules wire.SpawnCheck) (err error) {
	p := &policies{logOnly: rules.LogOnly, checkpoints: rules.Checkpoints, asks: len(rules.Locked.Ask) > 0}
	if p.locked, err = policy.Compile(rules.Locked); err != nil {
		return err
	}
	if p.unlocked, err = policy.Compile(rules.Unlocked); err != nil {
		return err
	}
	s.policies.Store(p)
	go debug.FreeOSMemory()
	return nil
}

func (s *supervisor) receiveListener(socket *os.File) error {
	control := make([]byte, unix.CmsgSpace(4))
	var size int
	for err := error(unix.EINTR); err != nil; {
		if !errors.Is(err, unix.EINTR) {
			return err
		}
		_, size, _, _, err = unix.Recvmsg(int(socket.Fd()), make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			s.listener = listener(fds[0])
			s.listener.enableSyncWakeUp()
			return nil
		}
	}
	return errors.New("the worker sent no listener")
}

func (s *supervisor) apply(req request) error {
	switch {
	case req.Start != nil:
		return s.prepare(*req.Start)
	case req.Rules != nil:
		return s.compile(*req.Rules)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if req.Caller != nil {
		s.callers = append(s.callers, *req.Caller)
	}
	if req.Lock != nil {
		if s.unlocked, s.relockAt = req.Lock.Open, 0; req.Lock.For != 0 {
			s.relockAt = uptime() + req.Lock.For
		}
	}
	return nil
}

// uptime returns the time since boot. It advances while the machine sleeps, and cannot be set.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return time.Duration(now.Nano())
}

// activePolicy returns p's locked or unlocked policy, whichever is in force now.
func (s *supervisor) activePolicy(p *policies) (set *policy.Set, locked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unlocked && (s.relockAt == 0 || uptime() < s.relockAt) {
		return p.unlocked, false
	}
	return p.locked, true
}

func (s *supervisor) caller(tag Tag) (wire.Caller, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := tag.caller(); i < uint64(len(s.callers)) {
		return s.callers[i], true
	}
	return wire.Caller{}, false
}

// release lets a blocked exec continue or fails it. EPERM, unlike EACCES, ends most searches of PATH.
func (s *supervisor) release(exec heldExec) {
	if exec.Refuse {
		s.listener.respond(exec.ID, unix.EPERM)
	} else {
		s.listener.respond(exec.ID, 0)
	}
}

// serveExecs handles execs one at a time: a decision is quicker than a switch to another thread.
func (s *supervisor) serveExecs() {
	var n notification
	for {
		switch errno := s.listener.receive(&n); {
		case errno == 0:
			s.handleExec(&n)
		case errno == unix.EINTR, errno == unix.ENOENT && !s.listener.hasNoProcesses():
		default:
			_ = unix.Close(int(s.listener)) // Every exec now fails.
			return
		}
	}
}
