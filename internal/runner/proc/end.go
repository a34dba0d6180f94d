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
	// termGrace lets git and its like remove their lock files.
	termGrace = 500 * time.Millisecond
	// killPatience bounds the wait for a process that is stuck in the kernel or is another user's.
	killPatience = 2 * time.Second
)

// End ends every process that picks selects, with all its descendants, and
// returns when they are gone. They get SIGTERM, and shortly after it SIGKILL.
func End(picks func(Process) bool) {
	known := map[identity]bool{}
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		waited, alive := time.Since(start), false
		// A child stays known after its parent has gone.
		for _, p := range family(list(), func(p Process) bool { return known[identity{p.PID, p.started}] || picks(p) }) {
			id := identity{p.PID, p.started}
			if waited >= termGrace {
				_ = syscall.Kill(p.PID, syscall.SIGKILL)
			} else if !known[id] {
				_ = syscall.Kill(p.PID, syscall.SIGTERM)
			}
			known[id] = true
			alive = alive || !p.zombie
		}
		if !alive || waited > termGrace+killPatience {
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

// family returns the processes that picks selects, and their descendants.
func family(all []Process, picks func(Process) bool) []Process {
	var found []Process
	others := map[int][]Process{}
	self := os.Getpid()
	for _, p := range all {
		switch {
		case p.PID == self:
		case picks(p):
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
