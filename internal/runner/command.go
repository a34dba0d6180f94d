package runner

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
)

// A command is one call's process, with all that it starts.
type command struct {
	pid    int
	marker string
	exit   <-chan int
	// stdin is nil when the command reads /dev/null.
	stdin          *os.File
	stdout, stderr *output
	// terminal is nil unless the command has one. Then stdout has all its output.
	terminal *terminal

	// grace, the time from SIGTERM to SIGKILL, is set before cancelled is closed.
	cancelled  chan struct{}
	cancelOnce sync.Once
	grace      time.Duration
}

func (c *command) cancel() { c.cancelWithin(proc.TermGrace) }

func (c *command) cancelWithin(grace time.Duration) {
	c.cancelOnce.Do(func() {
		c.grace = grace
		close(c.cancelled)
	})
}

func (w *worker) run(s *sandbox, stream *wire.Stream, run *wire.Run) (wire.Event, error) {
	s.restoreDir()
	if run.CwdInherited && checkDir("cwd", run.Cwd) != nil {
		return wire.Event{DirGone: true}, nil
	}
	tag, err := w.spawnCheck.Begin(run.Caller, stream.ID(), func(event wire.Event) { _ = stream.Send(event) })
	if err != nil {
		return wire.Event{}, fault.New(fault.Unreachable, "nothing ran: %v", err)
	}
	defer w.spawnCheck.End(tag)
	c := &command{marker: s.markerOf(tag), cancelled: make(chan struct{})}
	p, err := s.buildProgram(run, c.marker)
	defer p.remove()
	if err != nil {
		return wire.Event{}, err
	}
	oomKills := s.oom.kills()
	if run.Terminal != nil {
		err = w.startOnTerminal(s, c, p, stream.ID(), run.Terminal.Size)
	} else {
		err = w.start(s, c, p, stream.ID(), len(run.Stdin) > 0 || run.MoreStdin)
	}
	if err != nil {
		return wire.Event{}, err
	}
	defer w.forget(stream.ID())

	if run.MoreStdin && run.CwdInherited {
		_ = stream.Send(wire.Event{WantsStdin: true}) // A stream that is broken cancels the command.
	}
	if c.terminal != nil {
		go c.feedTerminal(stream, run.Stdin, func() { w.spawnCheck.ForgetNotices(tag) })
	} else {
		go c.feedStdin(stream, run)
	}
	go c.stdout.relay(stream, false)
	go c.stderr.relay(stream, true)
	result := c.wait(run.Timeout)
	result.DenialCount = w.spawnCheck.DenialCount()
	if result.ExitCode != 0 && s.oom.kills() > oomKills {
		_ = stream.Send(wire.Event{Notice: outOfMemoryNotice})
	}
	if run.Save && !result.TimedOut {
		result.Shell = s.reportState(stream, p.state)
	}
	return result, nil
}

// wait returns once the command has exited, timed out or been cancelled, and its output has been passed on.
func (c *command) wait(limit time.Duration) wire.Event {
	var timeout <-chan time.Time
	if limit > 0 {
		timeout = time.After(limit)
	}
	var result wire.Event
	select {
	case result.ExitCode = <-c.exit:
	case <-timeout:
		result.TimedOut = true
		c.terminate(proc.TermGrace)
	case <-c.cancelled:
		result.ExitCode = 128 + int(syscall.SIGKILL)
		c.terminate(c.grace)
	}
	if c.stdin != nil {
		_ = c.stdin.Close()
	}
	if c.terminal != nil {
		c.terminal.release()
	}
	finishOutputs(c.stdout, c.stderr)
	return result
}

// start runs the command in a new session, so that it has no terminal to prompt on.
func (w *worker) start(s *sandbox, c *command, p program, stream uint32, hasStdin bool) (err error) {
	w.busy.RLock()
	defer w.busy.RUnlock()
	leave, err := s.fence.enter()
	if err != nil {
		return err
	}
	defer leave()
	var ours [3]*os.File
	var theirs []uintptr
	defer func() {
		for i, fd := range theirs {
			_ = syscall.Close(int(fd))
			if err != nil && ours[i] != nil {
				_ = ours[i].Close()
			}
		}
	}()
	for i := range ours {
		var fd int
		if i == 0 && !hasStdin {
			fd, err = syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		} else {
			ours[i], fd, err = pipe(i == 0)
		}
		if err != nil {
			return fault.New(fault.Unreachable, "nothing ran: the sandbox cannot open the command's streams: %v", err)
		}
		theirs = append(theirs, uintptr(fd))
	}
	c.pid, c.exit, err = w.children.Start(p.path, p.argv, &syscall.ProcAttr{
		Dir: p.dir, Env: p.env, Files: theirs, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return explainStart(p, err)
	}
	c.stdin, c.stdout, c.stderr = ours[0], newOutput(ours[1]), newOutput(ours[2])
	w.mu.Lock()
	defer w.mu.Unlock()
	w.commands[stream] = c
	return nil
}

func explainStart(p program, err error) error {
	if dirErr := checkDir("cwd", p.dir); dirErr != nil {
		return dirErr
	}
	switch {
	case errors.Is(err, syscall.E2BIG):
		return fault.New(fault.TooLarge, "nothing ran: an argument or a variable is over the kernel's limit of 128 KiB; pass it on stdin or in a file")
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM):
		return fault.New(fault.TooMany, "nothing ran: the sandbox is out of processes or memory (%v)", err)
	}
	return fault.New(fault.BadInput, "nothing ran: cannot start %s: %v", p.path, err)
}

func (w *worker) forget(stream uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.commands, stream)
}

// feedStdin copies the gateway's input to the command, and cancels it when the stream is reset.
func (c *command) feedStdin(stream *wire.Stream, run *wire.Run) {
	defer c.cancel()
	if run.MoreStdin {
		// Keep reading after the command closes its stdin, or the end of the stream would be missed.
		if _, err := io.Copy(ignoreWriteErrors{c.stdin}, io.MultiReader(bytes.NewReader(run.Stdin), stream.Input())); err != nil {
			return
		}
		_ = c.stdin.Close()
	} else if c.stdin != nil {
		go c.writeStdin(run.Stdin)
	}
	_ = stream.Receive(new(wire.Input))
}

func (c *command) writeStdin(all []byte) {
	_, _ = c.stdin.Write(all)
	_ = c.stdin.Close()
}

type ignoreWriteErrors struct{ w io.Writer }

func (f ignoreWriteErrors) Write(p []byte) (int, error) {
	_, _ = f.w.Write(p)
	return len(p), nil
}

func (w *worker) signal(s wire.Signal) error {
	w.mu.Lock()
	c := w.commands[s.Stream]
	w.mu.Unlock()
	number := unix.SignalNum("SIG" + s.Name)
	switch {
	case c == nil:
	case s.Name == "":
		c.cancel()
	case number == 0:
		return fault.New(fault.BadInput, "there is no signal called %q", s.Name)
	default:
		_ = syscall.Kill(-c.pid, number)
	}
	return nil
}

// terminate ends the command and all that it started. A process that has left the session is still
// found, by its marker variable or by the output pipe that it holds.
func (c *command) terminate(grace time.Duration) {
	if c.terminal != nil {
		_ = syscall.Kill(-c.pid, syscall.SIGHUP) // An interactive shell ignores SIGTERM.
	}
	_ = syscall.Kill(-c.pid, syscall.SIGCONT)
	stdout, stderr := c.stdout.inode(), c.stderr.inode()
	proc.EndWithin(grace, func(p proc.Process) bool {
		return p.Group == c.pid || p.Session == c.pid || p.Getenv(markerVariable) == c.marker || p.WritesTo(stdout) || p.WritesTo(stderr)
	})
	// Where /proc is hidden, the process group is all that can be reached.
	_ = syscall.Kill(-c.pid, syscall.SIGKILL)
}
