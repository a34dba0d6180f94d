package sshapi

import (
	"errors"
	"io"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// An input is a command's stdin. A channel also reads as EOF after a disconnect. Then
// input kills the command, so that it does not take half a script or archive for the whole.
type input struct {
	channel ssh.Channel
	kill    func()
}

func (in *input) Read(p []byte) (int, error) {
	n, err := in.channel.Read(p)
	if errors.Is(err, io.EOF) && roundTrip(in.channel) != nil {
		in.kill()
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// An output is a command's stdout. As with a pipe, a write ends the command once
// the reader has gone.
type output struct {
	channel ssh.Channel
	kill    func()
	// closed is set when the client says that it reads no more, and broken by a write after that.
	closed, broken atomic.Bool
}

func (out *output) Write(p []byte) (int, error) {
	if out.closed.Load() {
		out.broken.Store(true)
		out.kill()
		return 0, io.ErrClosedPipe
	}
	return out.channel.Write(p)
}

// An errorOutput is a command's stderr. It drops what is written after stdout broke,
// such as the gateway's error, since a command that dies of a broken pipe prints nothing.
type errorOutput struct {
	stderr io.Writer
	stdout *output
}

func (e errorOutput) Write(p []byte) (int, error) {
	if e.stdout.broken.Load() {
		return len(p), nil
	}
	return e.stderr.Write(p)
}
