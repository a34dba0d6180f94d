package runner

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// outputGrace is how long output is still relayed after a command exits. A child, such as a filter
	// in a process substitution, may need a moment to finish.
	outputGrace = 100 * time.Millisecond
	// maxPipeSize is the most that a pipe can hold.
	maxPipeSize = 1 << 20
)

// pipe returns a new pipe's ends: a non-blocking one for the runner, a blocking one for the command.
func pipe(toCommand bool) (ours *os.File, theirs int, err error) {
	var ends [2]int
	if err := pipeCloseOnExec(ends[:]); err != nil {
		return nil, 0, err
	}
	if toCommand {
		ends[0], ends[1] = ends[1], ends[0]
	}
	_ = syscall.SetNonblock(ends[0], true)
	return os.NewFile(uintptr(ends[0]), "pipe"), ends[1], nil
}

// An output is a command's stdout or stderr. One whose pipe is nil is empty.
type output struct {
	pipe *os.File
	// relayed is closed when no more will be sent.
	relayed chan struct{}
	// grown is set once relay has enlarged the pipe.
	grown bool
}

func newOutput(pipe *os.File) *output { return &output{pipe: pipe, relayed: make(chan struct{})} }

// inode returns the pipe's inode number, or 0 for a terminal and once every writer has closed it.
func (o *output) inode() uint64 {
	info, err := o.pipe.Stat()
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

// relay is copyTo for a command whose caller reads stream.
func (o *output) relay(stream *wire.Stream, stderr bool) {
	o.copyTo(func(data []byte) error { return stream.Send(wire.Event{Data: data, Stderr: stderr}) })
}

// copyTo passes the command's output to send until finishOutputs is called. After that it
// discards the output, so that a child in the background does not die of SIGPIPE.
func (o *output) copyTo(send func([]byte) error) {
	defer o.pipe.Close()
	var err error
	for err == nil {
		_, err = o.readOnce(send, true)
	}
	_ = o.pipe.SetReadDeadline(time.Time{})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// If the gateway reads slowly, the pipe may still hold output from before the exit.
		for n, left := 1, maxPipeSize; n > 0 && left > 0; left -= n {
			n, _ = o.readOnce(send, false)
		}
	}
	close(o.relayed)
	for !errors.Is(err, io.EOF) {
		_, err = o.readOnce(func([]byte) error { return nil }, true)
	}
}

// readOnce reads from the pipe once and passes the data to use. It holds no buffer while it waits.
func (o *output) readOnce(use func([]byte) error, wait bool) (n int, err error) {
	raw, rawErr := o.pipe.SyscallConn()
	if rawErr != nil {
		return 0, io.EOF
	}
	waitErr := raw.Read(func(fd uintptr) (done bool) {
		wire.WithBuffer(func(buffer []byte) {
			got, readErr := syscall.Read(int(fd), buffer)
			switch done = true; {
			case errors.Is(readErr, syscall.EAGAIN):
				done = !wait
			case got <= 0:
				err = io.EOF
			default:
				if got == len(buffer) && !o.grown {
					o.grown = true
					growPipe(fd)
				}
				if err = use(buffer[:got]); err == nil {
					n = got
				}
			}
		})
		return done
	})
	if waitErr != nil && !errors.Is(waitErr, os.ErrDeadlineExceeded) {
		return 0, io.EOF
	}
	return n, errors.Join(err, waitErr)
}

// finishOutputs returns once all that an ended command wrote has been sent.
func finishOutputs(outputs ...*output) {
	deadline := time.Now().Add(outputGrace)
	for _, o := range outputs {
		_ = o.pipe.SetReadDeadline(deadline)
	}
	for _, o := range outputs {
		<-o.relayed
		_ = o.pipe.SetReadDeadline(time.Time{})
	}
}
