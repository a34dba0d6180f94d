package runner

import (
	"errors"
	"syscall"

	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
)

// keep remembers a command past its exit, and tells the gateway that it has
// started. The function that it returns says that the command is over.
func (w *worker) keep(c *command, stream *wire.Stream) (over func()) {
	j := job{command: c, over: make(chan struct{})}
	w.mu.Lock()
	w.jobs[stream.ID()] = j
	w.mu.Unlock()
	_ = stream.Send(wire.Event{Started: true}) // A stream that is broken cancels the command.
	return func() {
		close(j.over)
		select {
		case <-c.cancelled: // The gateway may never have heard of it.
			w.release(wire.Release{Stream: stream.ID()})
		default:
		}
	}
}

// A job is a command whose processes can be ended even after its exit.
type job struct {
	*command
	over chan struct{}
}

func (w *worker) release(r wire.Release) {
	w.mu.Lock()
	j, known := w.jobs[r.Stream]
	w.mu.Unlock()
	if known && r.End {
		j.cancel()
		<-j.over
		j.endRemains()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.jobs, r.Stream)
}

// endRemains is end for a command whose process id may have gone to another since.
func (c *command) endRemains() {
	stdout, stderr := c.stdout.inode(), c.stderr.inode()
	reused := !errors.Is(syscall.Kill(c.pid, 0), syscall.ESRCH)
	proc.End(func(p proc.Process) bool {
		marker := p.Getenv(markerVariable)
		related := !reused && marker == "" && (p.Group == c.pid || p.Session == c.pid)
		return related || marker == c.marker || p.WritesTo(stdout) || p.WritesTo(stderr)
	})
}
