package link

import (
	"context"
	"io"

	"github.com/sandgate/sandgate/internal/wire"
)

// Streams connect a command to its caller.
type Streams struct {
	// Stdin, if it is not nil, follows Run.Stdin. A read of it may outlast the command.
	Stdin io.Reader
	// Stdout and Stderr are written by the goroutine that calls Run. A failed write ends the command.
	Stdout, Stderr io.Writer
	// Notice, if it is not nil, gets the lines that the runner adds to stderr.
	Notice func(line string) error
	// Signals, if it is not nil, carries names such as TERM for the command's process group.
	Signals <-chan string
	// Resizes, if it is not nil, carries the new sizes of the command's terminal.
	Resizes <-chan wire.WindowSize
	// Ask returns nil if a program that the spawn check holds may start. It is called
	// concurrently, and perhaps after the command has ended. If Ask is nil, none may.
	Ask func(wire.Question) error
}

// An Exit is how a command ended.
type Exit struct {
	Code     int
	TimedOut bool
	// DirGone says that nothing ran: see [wire.Run].CwdInherited.
	DirGone bool
	// Shell is nil unless it was asked for and the shell saved it.
	Shell *wire.ShellState

	denialCount int64
}

// Run runs a command to its end. If ctx ends first, so does the command, with
// all that it started.
func (r *Runner) Run(ctx context.Context, run wire.Run, streams Streams) (Exit, error) {
	run.MoreStdin = streams.Stdin != nil
	e, err := r.open(ctx, wire.Request{Run: &run}, maxOutputEvent, deadline{after: run.Timeout, silence: timeoutSilence})
	if err != nil {
		return Exit{}, err
	}
	defer e.close()
	exit, err := e.relayStreams(streams, run.CwdInherited)
	if err != nil && run.MoreStdin {
		// The runner may be blocked on writing stdin and miss the reset, so cancel on another stream.
		go r.notify(wire.Request{Signal: &wire.Signal{Stream: e.ID()}})
	}
	return exit, err
}

// relayStreams passes on input and output until the command ends. If it may not start,
// stdin is left unread until it has, so that another attempt gets all of it.
func (e *exchange) relayStreams(streams Streams, mayNotStart bool) (Exit, error) {
	sendStdin := func() {
		if readErr, _ := e.SendInput(streams.Stdin); readErr != nil {
			e.Reset() // The command must not take truncated input for complete.
		}
	}
	if streams.Stdin != nil && !mayNotStart {
		go sendStdin()
	}
	if streams.Signals != nil || streams.Resizes != nil {
		ended := make(chan struct{})
		defer close(ended)
		go e.relaySignals(streams.Signals, streams.Resizes, ended)
	}
	for {
		event, err := e.next()
		if err != nil {
			return Exit{}, err
		}
		if event.Done {
			return Exit{Code: event.ExitCode & 0xff, TimedOut: event.TimedOut, DirGone: event.DirGone, Shell: event.Shell, denialCount: event.DenialCount}, nil
		}
		switch {
		case event.WantsStdin:
			if streams.Stdin != nil && mayNotStart {
				mayNotStart = false
				go sendStdin()
			}
		case event.Question != nil:
			e.answer(*event.Question, streams.Ask)
		case event.Notice != "" && streams.Notice != nil:
			err = streams.Notice(event.Notice)
		case event.Stderr:
			_, err = streams.Stderr.Write(event.Data)
		default:
			_, err = streams.Stdout.Write(event.Data)
		}
		if err != nil {
			return Exit{}, err
		}
	}
}

func (e *exchange) relaySignals(signals <-chan string, resizes <-chan wire.WindowSize, ended <-chan struct{}) {
	for {
		select {
		case name, open := <-signals:
			if !open {
				signals = nil
				continue
			}
			e.runner.notify(wire.Request{Signal: &wire.Signal{Stream: e.ID(), Name: name}})
		case size := <-resizes:
			_ = e.Send(wire.Input{Resize: &size}) // The command's own stream shows a failure.
		case <-ended:
			return
		}
	}
}

// notify sends a request whose answer does not matter, such as a signal: the command's own
// stream shows the effect, and a runner that is lost has nothing left to act on.
func (r *Runner) notify(request wire.Request) {
	ctx, cancel := context.WithTimeout(context.Background(), setupTimeout)
	defer cancel()
	_, _ = r.ask(ctx, request, nil)
}
