// Package local starts shells on the gateway's own machine, as its user.
package local

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// closeGrace is how long a closed stream's process has to end what it started.
	closeGrace = 3 * time.Second
	// stderrGrace is how long its children may hold standard error after it ends.
	stderrGrace = 200 * time.Millisecond
)

// Backend is a [backends.Backend] for this machine.
type Backend struct {
	// isolation is nil unless the sandbox is isolated.
	isolation *wire.Isolation
	keepHome  bool
	grace     time.Duration
}

// New returns a Backend whose commands have all the rights of the gateway's user.
func New() *Backend { return &Backend{grace: closeGrace} }

// Open starts sh in the root directory and in a session of its own. Of the
// gateway's environment it gets only PATH, HOME, USER, LOGNAME, SHELL, the
// locale and the time zone.
//
// Closing the stream ends the shell's input, gives it a moment to exit, and
// then kills its process group.
func (b *Backend) Open(ctx context.Context, stderr io.Writer) (backends.Stream, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if b.isolation != nil {
		return b.openIsolated(stderr)
	}
	return b.startShell(stderr)
}

func (b *Backend) startShell(stderr io.Writer, env ...string) (backends.Stream, error) {
	// exec.Cmd's own pipes would close as the shell ends, with output unread.
	shellIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot start a local shell: %w", err)
	}
	defer func() { _ = shellIn.Close() }()
	stdout, shellOut, err := os.Pipe()
	if err != nil {
		_ = stdin.Close()
		return nil, fmt.Errorf("cannot start a local shell: %w", err)
	}
	defer func() { _ = shellOut.Close() }()

	cmd := &exec.Cmd{
		Path:        "/bin/sh",
		Args:        []string{"sh"},
		Dir:         "/",
		Env:         append(environment(), env...),
		Stdin:       shellIn,
		Stdout:      shellOut,
		Stderr:      stderr,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		WaitDelay:   stderrGrace,
	}
	if err := cmd.Start(); err != nil {
		_, _ = stdin.Close(), stdout.Close()
		return nil, fmt.Errorf("cannot start a local shell: %w", err)
	}
	s := &stream{stdin: stdin, stdout: stdout, shell: cmd.Process, grace: b.grace, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The end of the output tells the reader; stderr says why.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		close(s.ended)
	}()
	return s, nil
}

// Close empties an isolated sandbox's /tmp. Each stream ends with its own Close.
func (b *Backend) Close() error {
	if b.isolation != nil {
		_ = cleanUp(b.isolation.Dir, b.keepHome) // What cannot be removed is there for the next start.
	}
	return nil
}

// environment returns the variables that a shell inherits. It is never nil, which exec.Cmd takes for all.
func environment() []string {
	kept := []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ"}
	return slices.DeleteFunc(append([]string{}, os.Environ()...), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(kept, name) && !strings.HasPrefix(name, "LC_")
	})
}

type stream struct {
	stdin, stdout *os.File
	shell         *os.Process
	grace         time.Duration
	ended         chan struct{} // closed once the shell is reaped and its group killed
	closing       sync.Once
}

func (s *stream) Read(p []byte) (int, error)  { return s.stdout.Read(p) }
func (s *stream) Write(p []byte) (int, error) { return s.stdin.Write(p) }
func (s *stream) CloseWrite() error           { return s.stdin.Close() }

func (s *stream) Close() error {
	s.closing.Do(func() {
		_ = s.stdin.Close()
		// Closing the output now could kill the process with SIGPIPE while it tidies up.
		_ = s.stdout.SetReadDeadline(time.Now())
		select {
		case <-s.ended:
		case <-time.After(s.grace):
			_ = s.shell.Kill()
			<-s.ended
		}
		_ = s.stdout.Close()
	})
	return nil
}
