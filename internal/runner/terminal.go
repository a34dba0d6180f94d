package runner

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// A terminal is a command's pseudo-terminal.
type terminal struct {
	// master is the runner's side, which the command's output closes after the last read.
	master *os.File
	// tty is the command's side. The runner holds it open until the command exits, since
	// a program that closes its streams just before its exit would otherwise get SIGHUP.
	tty *os.File
}

func (s *sandbox) openTerminal(size wire.WindowSize) (*terminal, error) {
	blocking, tty, err := s.openPTY()
	if err != nil {
		return nil, err
	}
	defer blocking.Close()
	// The library leaves its file in blocking mode, in which deadlines do not work.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		_ = tty.Close()
		return nil, err
	}
	_ = syscall.SetNonblock(fd, true)
	t := &terminal{master: os.NewFile(uintptr(fd), "terminal"), tty: tty}
	t.resize(size)
	return t, nil
}

// resize does nothing once the terminal is closed.
func (t *terminal) resize(size wire.WindowSize) {
	if raw, err := t.master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

// release drops any input that waits, and lets the output reach its end.
func (t *terminal) release() {
	_ = t.master.SetWriteDeadline(time.Now())
	_ = t.tty.Close()
}

// startOnTerminal runs the command in a new session, which a new terminal controls.
func (w *worker) startOnTerminal(s *sandbox, c *command, p program, stream uint32, size wire.WindowSize) error {
	w.busy.RLock()
	defer w.busy.RUnlock()
	leave, err := s.fence.enter()
	if err != nil {
		return err
	}
	defer leave()
	t, err := s.openTerminal(size)
	if err != nil {
		return fault.New(fault.Unreachable, "nothing ran: the sandbox cannot open a terminal: %v", err)
	}
	tty := t.tty.Fd()
	c.pid, c.exit, err = w.children.Start(p.path, p.argv, &syscall.ProcAttr{
		Dir: p.dir, Env: p.env, Files: []uintptr{tty, tty, tty}, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	})
	if err != nil {
		t.release()
		_ = t.master.Close()
		return explainStart(p, err)
	}
	c.terminal, c.stdout, c.stderr = t, newOutput(t.master), newOutput(nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.commands[stream] = c
	return nil
}

// feedTerminal passes on keys and changes of size, and cancels the command when the stream
// is reset. It calls onEnter before it passes on the end of a line.
func (c *command) feedTerminal(stream *wire.Stream, first []byte, onEnter func()) {
	defer c.cancel()
	for input := (wire.Input{Data: first}); ; {
		if input.Resize != nil {
			c.terminal.resize(*input.Resize)
		}
		if bytes.ContainsAny(input.Data, "\r\n") {
			onEnter()
		}
		if len(input.Data) > 0 {
			_, _ = c.terminal.master.Write(input.Data) // It fails only once the command has ended.
		}
		if input = (wire.Input{}); stream.Receive(&input) != nil {
			return
		}
	}
}

// adaptToTerminal sets TERM, and brings back the editors and prompts that nonInteractiveEnv
// turned off. What the sandbox's env setting gives is kept.
func (s *sandbox) adaptToTerminal(env environment, t *wire.Terminal) {
	env["TERM"] = t.Type
	for entry := range strings.FieldsSeq(nonInteractiveEnv) {
		name, value, _ := strings.Cut(entry, "=")
		if env[name] != value || slices.Contains(s.setup.Env, entry) || name == "SHLVL" || strings.HasSuffix(name, "PAGER") && !t.Pagers {
			continue
		}
		if env[name] = os.Getenv(name); env[name] == "" {
			delete(env, name)
		}
	}
}
