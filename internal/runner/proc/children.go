// Package proc starts, finds and ends processes. A program that uses it must
// start all its children through one [Children], which reaps every child.
package proc

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

// Children starts processes and reaps them, along with the orphans that this
// process adopts.
type Children struct {
	// starting is read-locked from a fork until its pid is in exits.
	starting sync.RWMutex
	started  chan struct{}
	// forks is nil, and thread is empty, until UseOneThread.
	forks  chan func()
	thread string

	mu    sync.Mutex
	exits map[int]chan int // guarded by mu
}

// NewChildren makes this process the parent of its orphaned descendants, where
// the system can, and reaps for as long as the process lives.
func NewChildren() *Children {
	adoptOrphans()
	c := &Children{started: make(chan struct{}, 1), exits: map[int]chan int{}}
	go c.reap()
	return c
}

// UseOneThread has one thread start all children from now on. Call it after Landlock has restricted
// the process, and before any Start. Older kernels give each thread a Landlock domain of its own, and
// a child may then follow the links in /proc only of the thread that started it.
func (c *Children) UseOneThread() {
	c.forks = make(chan func())
	go func() {
		runtime.LockOSThread()
		for fork := range c.forks {
			fork()
		}
	}()
	c.onThread(func() { c.thread, _ = os.Readlink("/proc/thread-self") })
}

func (c *Children) onThread(f func()) {
	if c.forks == nil {
		f()
		return
	}
	done := make(chan struct{})
	c.forks <- func() { f(); close(done) }
	<-done
}

// SelfPath returns a path at which this process and its children can start this program.
func (c *Children) SelfPath() (string, error) {
	if runtime.GOOS != "linux" {
		return os.Executable()
	}
	return "/proc/" + cmp.Or(c.thread, strconv.Itoa(os.Getpid())) + "/exe", nil
}

// Start runs the program at path. exit gets its exit code, which is 128+n
// after signal n.
func (c *Children) Start(path string, argv []string, attr *syscall.ProcAttr) (pid int, exit <-chan int, err error) {
	c.starting.RLock()
	defer c.starting.RUnlock()
	c.onThread(func() { pid, err = syscall.ForkExec(path, argv, attr) })
	if err != nil {
		return 0, nil, err
	}
	code := make(chan int, 1)
	c.mu.Lock()
	c.exits[pid] = code
	c.mu.Unlock()
	select {
	case c.started <- struct{}{}:
	default:
	}
	return pid, code, nil
}

func (c *Children) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			<-c.started
		case !c.deliver(pid, status):
			// The process is an orphan, or it exited before Start recorded its pid.
			c.starting.Lock()
			c.deliver(pid, status)
			c.starting.Unlock()
		}
	}
}

func (c *Children) deliver(pid int, status syscall.WaitStatus) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	exit, ok := c.exits[pid]
	if !ok {
		return false
	}
	delete(c.exits, pid)
	if status.Signaled() {
		exit <- 128 + int(status.Signal())
	} else {
		exit <- status.ExitStatus()
	}
	return true
}
