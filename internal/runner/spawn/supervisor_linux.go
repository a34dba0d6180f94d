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

// A supervisor is the keeper's side of the spawn check.
type supervisor struct {
	replies sender[reply]
	// These are set before the first exec is received.
	config   Config
	worker   int
	listener listener

	// These belong to the goroutine that judges.
	memory memory
	recent [16]attempt
	next   int

	policies atomic.Pointer[policies]

	mu      sync.Mutex
	callers []wire.Caller // guarded by mu
	open    bool          // guarded by mu
	closes  time.Duration // guarded by mu; the uptime at which open ends, or 0
}

// policies are a [wire.SpawnCheck], compiled.
type policies struct {
	locked, unlocked *policy.Set
	logOnly          bool
}

// Supervise serves the [Check] at the other end of socket, until that is closed.
// The worker must be a child of this process.
func Supervise(socket *os.File) {
	s := &supervisor{replies: sender[reply]{to: socket}}
	for orders := wire.Decoding.NewDecoder(socket); ; {
		var o order
		if orders.Decode(&o) != nil {
			return
		}
		if o.Release != nil {
			s.release(*o.Release)
			continue
		}
		if err := s.apply(o); err != nil {
			s.replies.send(reply{Error: err.Error()})
			continue
		}
		s.replies.send(reply{})
		if o.Start != nil {
			// If the kernel refuses the filter, the worker sends nothing more.
			if s.takeListener(socket) != nil {
				return
			}
			go s.judgeAll()
		}
	}
}

func (s *supervisor) prepare(start start) error {
	s.config, s.worker = start.Config, start.Worker
	if err := s.memory.choose(start.Worker, start.Probe); err != nil {
		return err
	}
	if _, err := readLink("/proc/self/cwd"); err != nil {
		return errors.New("it needs /proc to be mounted")
	}
	return s.compile(s.config.Rules)
}

func (s *supervisor) compile(rules wire.SpawnCheck) (err error) {
	p := &policies{logOnly: rules.LogOnly}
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

func (s *supervisor) takeListener(socket *os.File) error {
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
			s.listener.wakeInPlace()
			return nil
		}
	}
	return errors.New("the worker sent no listener")
}

func (s *supervisor) apply(o order) error {
	switch {
	case o.Start != nil:
		return s.prepare(*o.Start)
	case o.Rules != nil:
		return s.compile(*o.Rules)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.Caller != nil {
		s.callers = append(s.callers, *o.Caller)
	}
	if o.Lock != nil {
		if s.open, s.closes = o.Lock.Open, 0; o.Lock.For != 0 {
			s.closes = uptime() + o.Lock.For
		}
	}
	return nil
}

// uptime goes on while the machine sleeps, and cannot be set.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return time.Duration(now.Nano())
}

// rules returns the one of p that is in force, and whether that is the locked one.
func (s *supervisor) rules(p *policies) (set *policy.Set, locked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open && (s.closes == 0 || uptime() < s.closes) {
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

// release refuses with EPERM since, unlike EACCES, it ends most searches of PATH.
func (s *supervisor) release(exec held) {
	if exec.Refuse {
		s.listener.answer(exec.ID, unix.EPERM)
	} else {
		s.listener.answer(exec.ID, 0)
	}
}

// judgeAll takes the execs one at a time: a verdict is quicker than a hand-over to another thread.
func (s *supervisor) judgeAll() {
	var n notification
	for {
		switch errno := s.listener.receive(&n); {
		case errno == 0:
			s.judge(&n)
		case errno == unix.EINTR, errno == unix.ENOENT && !s.listener.deserted():
		default:
			_ = unix.Close(int(s.listener)) // Every exec now fails.
			return
		}
	}
}
