// Package proc starts, finds and ends processes. A program that uses it must
// start all its children through one [Children], which reaps every child.
package proc

import (
	"errors"
	"sync"
	"syscall"
)

// Children starts processes and reaps them, along with the orphans that this
// process adopts.
type Children struct {
	// starting is read-locked from a fork until its pid is in exits.
	starting sync.RWMutex
	started  chan struct{}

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

// Start runs the program at path. exit gets its exit code, which is 128+n
// after signal n.
func (c *Children) Start(path string, argv []string, attr *syscall.ProcAttr) (pid int, exit <-chan int, err error) {
	c.starting.RLock()
	defer c.starting.RUnlock()
	if pid, err = syscall.ForkExec(path, argv, attr); err != nil {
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
