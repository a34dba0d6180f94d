package proc

import (
	"os"
	"syscall"
	"time"
)

type identity struct {
	pid     int
	started uint64
}

const (
	// TermGrace is the time from SIGTERM to SIGKILL, in which programs such as git remove lock files.
	TermGrace = 500 * time.Millisecond
	// killTimeout bounds the wait for a process that is stuck in the kernel or is another user's.
	killTimeout = 2 * time.Second
)

// End ends every process that match selects, with all its descendants, and
// returns when they are gone. They get SIGTERM, and shortly after it SIGKILL.
func End(match func(Process) bool) { EndWithin(TermGrace, match) }

// EndWithin is [End] with grace as the time from SIGTERM to SIGKILL.
func EndWithin(grace time.Duration, match func(Process) bool) {
	known := map[identity]bool{}
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		waited, alive := time.Since(start), false
		// Remember each process, so that it is still selected after its parent has exited.
		for _, p := range withDescendants(list(), func(p Process) bool { return known[identity{p.PID, p.started}] || match(p) }) {
			id := identity{p.PID, p.started}
			if waited >= grace {
				_ = syscall.Kill(p.PID, syscall.SIGKILL)
			} else if !known[id] {
				_ = syscall.Kill(p.PID, syscall.SIGTERM)
			}
			known[id] = true
			alive = alive || !p.zombie
		}
		if !alive || waited > grace+killTimeout {
			return
		}
		time.Sleep(pause)
	}
}

// EndDescendants ends all that this process started or adopted.
func EndDescendants() {
	self := os.Getpid()
	End(func(p Process) bool { return p.Parent == self })
}

// withDescendants returns the processes that match selects, and their descendants.
func withDescendants(all []Process, match func(Process) bool) []Process {
	var found []Process
	others := map[int][]Process{}
	self := os.Getpid()
	for _, p := range all {
		switch {
		case p.PID == self:
		case match(p):
			found = append(found, p)
		default:
			others[p.Parent] = append(others[p.Parent], p)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, others[found[i].PID]...)
	}
	return found
}
