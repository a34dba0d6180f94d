// Package backends defines how the gateway reaches a sandbox: by starting a
// shell there and holding its standard streams. Processes, files and timeouts
// are the business of the runner, which the gateway starts through that shell.
package backends

import (
	"context"
	"io"
)

// A Backend starts shells in one sandbox. It is safe for concurrent use.
type Backend interface {
	// Open starts sh, with no arguments and no terminal, as the sandbox's user.
	// What the shell or the transport writes to standard error goes to stderr.
	// ctx bounds the start only: the stream lasts until it is closed.
	// The error says why the sandbox cannot be reached and what to do about it.
	Open(ctx context.Context, stderr io.Writer) (Stream, error)

	// Close releases whatever the backend keeps between streams.
	Close() error
}

// A Stream is the standard input and output of a shell. One goroutine may read
// while another writes, and Close interrupts both. Read fails once the shell
// has ended or the transport is lost.
type Stream interface {
	io.ReadWriteCloser

	// CloseWrite ends the shell's standard input and leaves its output open.
	CloseWrite() error
}
