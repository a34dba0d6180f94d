package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/sandgate/sandgate/gateway"
)

const (
	// resetModes undoes what a full-screen program turns on: colours, a hidden cursor, application keys,
	// reports of the mouse and the focus, bracketed paste, extended keys and the alternate screen.
	resetModes = "\x1b[0m\x1b[?25h\x1b[?1l\x1b>\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[<u\x1b[>4m\x1b[?1047l"
	// blockedWrite is how long a run that is being ended waits for a reader of its output.
	blockedWrite = time.Second
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// runAttached runs p with in as its input. If in and p.Stdout are a terminal, p gets one of its own, so it
// never holds the user's. That is in raw mode meanwhile, and as it was found afterwards.
// resume continues p if it is stopped.
func runAttached(ctx context.Context, access *gateway.Access, p gateway.Process, in io.Reader, resume func()) (exit gateway.Exit, err error) {
	if mayHaveInput(in) {
		p.Stdin = in
	}
	fd, ok := asTerminal(p.Stdin)
	if !ok || !isTerminal(p.Stdout) {
		return runUntilCancelled(ctx, access, p)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.Stdin = &resumingReader{keys: in, resume: resume}
	sizes, resizes := watchSize(ctx, fd), gateway.NewResizes()
	p.Terminal = &gateway.Terminal{Type: os.Getenv("TERM"), Size: windowSize(fd), Resizes: resizes}
	go func() {
		for {
			select {
			case size := <-sizes:
				resizes.Send(size)
			case <-ctx.Done():
				return
			}
		}
	}()
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return exit, fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	exit, err = runUntilCancelled(ctx, access, p)
	if killed := err != nil || exit.Code > 128; killed {
		within(blockedWrite, func() { _, _ = io.WriteString(p.Stdout, resetModes) })
	}
	_ = term.Restore(fd, saved) // It fails only if the terminal is gone.
	return exit, err
}

// discardAnswers drops unread input if in is a terminal. A terminal answers some
// output with input, which the user's shell must not take for typing.
func discardAnswers(in io.Reader) {
	if fd, ok := asTerminal(in); ok && mayHaveInput(in) {
		discardInput(fd)
	}
}

// runUntilCancelled returns soon after ctx ends, even if nobody reads the program's output.
func runUntilCancelled(ctx context.Context, access *gateway.Access, p gateway.Process) (gateway.Exit, error) {
	var exit gateway.Exit
	ended := make(chan error, 1)
	go func() {
		var err error
		exit, err = access.RunProgram(ctx, p)
		ended <- err
	}()
	select {
	case err := <-ended:
		return exit, err
	case <-ctx.Done():
		select {
		case <-ended:
		case <-time.After(blockedWrite):
		}
		return gateway.Exit{}, context.Cause(ctx)
	}
}

// within calls work, and waits for it no longer than limit.
func within(limit time.Duration, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}
