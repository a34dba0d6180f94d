package runner

import (
	"errors"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
)

// trackJob registers c as a job, which stays known after it exits, and tells the gateway that it has
// started. Call the returned function when the command has ended.
func (w *worker) trackJob(c *command, stream *wire.Stream) (over func()) {
	j := job{command: c, done: make(chan struct{})}
	w.mu.Lock()
	w.jobs[stream.ID()] = j
	w.mu.Unlock()
	_ = stream.Send(wire.Event{Started: true}) // A stream that is broken cancels the command.
	return func() {
		close(j.done)
		select {
		case <-c.cancelled: // The gateway may not know of the job, and would never release it.
			w.releaseJob(wire.Release{Stream: stream.ID()})
		default:
		}
	}
}

// A job is a command whose processes can be ended even after its exit.
type job struct {
	*command
	done chan struct{}
}

func (w *worker) releaseJob(r wire.Release) {
	w.mu.Lock()
	j, known := w.jobs[r.Stream]
	w.mu.Unlock()
	if known && r.End {
		killAt := time.Now().Add(r.Grace)
		j.cancelWithin(r.Grace)
		<-j.done
		j.terminateLeftovers(max(time.Until(killAt), 0))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.jobs, r.Stream)
}

// terminateLeftovers ends what an exited command left running. It allows for a reused process id.
func (c *command) terminateLeftovers(grace time.Duration) {
	stdout, stderr := c.stdout.inode(), c.stderr.inode()
	reused := !errors.Is(syscall.Kill(c.pid, 0), syscall.ESRCH)
	proc.EndWithin(grace, func(p proc.Process) bool {
		marker := p.Getenv(markerVariable)
		related := !reused && marker == "" && (p.Group == c.pid || p.Session == c.pid)
		return related || marker == c.marker || p.WritesTo(stdout) || p.WritesTo(stderr)
	})
}
