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
	// outputGrace is how long after a command's exit its children are still
	// heard. A filter in a process substitution needs a moment.
	outputGrace = 100 * time.Millisecond
	// maxPipe is the most that a pipe can hold.
	maxPipe = 1 << 20
)

// pipe returns the runner's end, which is polled, and the command's, which blocks.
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

// An output is a command's stdout or stderr.
type output struct {
	pipe *os.File
	// relayed is closed when no more will be sent.
	relayed chan struct{}
	// wide is set by relay once the command has filled the pipe.
	wide bool
}

func newOutput(pipe *os.File) *output { return &output{pipe: pipe, relayed: make(chan struct{})} }

// inode is 0 once no process holds the pipe.
func (o *output) inode() uint64 {
	info, err := o.pipe.Stat()
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

// relay sends what the command writes until finishOutputs. After that it reads
// on, so that a child in the background does not die of SIGPIPE.
func (o *output) relay(stream *wire.Stream, stderr bool) {
	defer o.pipe.Close()
	send := func(data []byte) error { return stream.Send(wire.Event{Data: data, Stderr: stderr}) }
	var err error
	for err == nil {
		_, err = o.pass(send, true)
	}
	_ = o.pipe.SetReadDeadline(time.Time{})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// Behind a slow reader, the pipe may still hold what the command itself wrote.
		for n, left := 1, maxPipe; n > 0 && left > 0; left -= n {
			n, _ = o.pass(send, false)
		}
	}
	close(o.relayed)
	for !errors.Is(err, io.EOF) {
		_, err = o.pass(func([]byte) error { return nil }, true)
	}
}

// pass hands one read to use. It holds no buffer while it waits.
func (o *output) pass(use func([]byte) error, wait bool) (n int, err error) {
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
				if got == len(buffer) && !o.wide {
					o.wide = true
					widen(fd)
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
