package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// stopGrace is how long a program has to exit after a signal that tells it to.
const stopGrace = 5 * time.Second

// A stopSignal is the cause of a run that was ended by force.
type stopSignal syscall.Signal

func (s stopSignal) Error() string { return "stopped by " + unix.SignalName(syscall.Signal(s)) }

// A signalRelay passes this process's signals on to a program.
type signalRelay struct {
	// names carries names such as TERM.
	names      chan string
	received   chan os.Signal
	forwarding atomic.Bool
	cancel     context.CancelCauseFunc
}

// relaySignals returns a context that a signal ends at once until forward is called. From then on the
// program gets each signal. It may carry on after SIGINT. After another, the context ends when
// stopGrace is over, or at a second one.
func relaySignals(parent context.Context) (context.Context, *signalRelay) {
	ctx, cancel := context.WithCancelCause(parent)
	r := &signalRelay{names: make(chan string, 8), received: make(chan os.Signal, 8), cancel: cancel}
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE} {
		if !signal.Ignored(s) { // As under nohup.
			signal.Notify(r.received, s)
		}
	}
	go r.relay(ctx)
	return ctx, r
}

func (r *signalRelay) forward() { r.forwarding.Store(true) }

func (r *signalRelay) stop() {
	signal.Stop(r.received)
	r.cancel(nil)
}

func (r *signalRelay) relay(ctx context.Context) {
	for stopping := false; ; {
		var number syscall.Signal
		select {
		case s := <-r.received:
			number, _ = s.(syscall.Signal)
		case <-ctx.Done():
			return
		}
		switch {
		case number == syscall.SIGPIPE: // The write that caused it fails, and may have been to any socket.
			continue
		case stopping || !r.forwarding.Load():
			r.cancel(stopSignal(number))
		case number != syscall.SIGINT:
			stopping = true
			time.AfterFunc(stopGrace, func() { r.cancel(stopSignal(number)) })
		}
		r.send(number)
		if stopping {
			r.resume() // A stopped program cannot act on the signal.
		}
	}
}

// resume continues the program if it is stopped.
func (r *signalRelay) resume() { r.send(syscall.SIGCONT) }

func (r *signalRelay) send(number syscall.Signal) {
	select {
	case r.names <- strings.TrimPrefix(unix.SignalName(number), "SIG"):
	default:
	}
}
