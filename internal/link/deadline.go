package link

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
)

// A deadline says when the gateway gives up on a request. Once the request has taken after, the runner
// is pinged, and must never again send nothing for as long as silence. A request that is only slow,
// such as a large upload or a command whose reader lags, goes on. The zero deadline is none.
type deadline struct{ after, silence time.Duration }

var (
	// fileDeadline is for requests that have no timeout of their own.
	fileDeadline = deadline{after: 2 * time.Second, silence: 8 * time.Second}
	// inspectDeadline is shorter, since a command with a short timeout may be waiting.
	inspectDeadline = deadline{after: time.Second, silence: timeoutSilence}
)

const (
	// timeoutSilence is the silence that ends a command whose timeout has passed.
	timeoutSilence = 3 * time.Second
	// recoveryTimeout is how long a call waits for a silent runner before another is started.
	recoveryTimeout = 2 * time.Second
)

// A countedStream counts the reads that brought data from a runner.
type countedStream struct {
	io.ReadWriteCloser
	reads *atomic.Int64
}

func (s countedStream) Read(p []byte) (int, error) {
	n, err := s.ReadWriteCloser.Read(p)
	if n > 0 {
		s.reads.Add(1)
	}
	return n, err
}

// silent reports whether the runner missed a deadline, and has sent nothing since.
func (r *Runner) silent() bool {
	at := r.silentAt.Load()
	return at > 0 && at == r.reads.Load()
}

// answers pings the runner, and reports false if nothing at all comes from it within limit.
func (r *Runner) answers(limit time.Duration) bool {
	before, pinged := r.reads.Load(), make(chan struct{})
	go func() {
		defer close(pinged)
		_, _ = r.session.Ping()
	}()
	select {
	case <-pinged:
		return true // If the ping failed, the session has ended, which every request notices.
	case <-time.After(limit):
	}
	if r.reads.Load() != before {
		return true
	}
	r.silentAt.Store(before)
	return false
}

// withDeadline returns a context that ends if the runner misses d.
func (r *Runner) withDeadline(ctx context.Context, d deadline) (_ context.Context, stop func()) {
	if d.after == 0 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(d.after, func() {
		for r.answers(d.silence) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
		cancel(fault.New(fault.Unreachable, "sandbox %s was lost during the call: it does not answer, and may be paused or cut off. The outcome is unknown: check what was done before you repeat it", r.sandbox))
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// dropIfSilent gives a silent runner a last chance, since its commands end with it.
func (r *Runner) dropIfSilent() {
	if r.silent() && !r.answers(recoveryTimeout) {
		go func() { _ = r.session.Close() }() // Closing a frozen transport takes a while.
		<-r.session.CloseChan()
	}
}
