// Package runner is the program inside a sandbox. It runs commands and edits
// files for the gateway, which it reaches over its standard streams.
//
// It runs as two processes. The worker serves the gateway and starts the commands. Its parent, the
// supervisor, checks each program that they start against the policy. When either process dies, the
// other ends every command.
package runner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/sandgate/sandgate/internal/runner/confine"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/runner/spawn"
)

const (
	programName = "sandgate-runner"
	// supervisorFD is the worker's end of its socket to the supervisor.
	supervisorFD = 3
)

// Main runs the program in the role that args select. With none, it is the supervisor.
func Main(args []string) error {
	switch {
	case len(args) == 0:
		return runSupervisor(false)
	case args[0] == "--uploaded":
		return runSupervisor(true)
	case args[0] == confine.TerminalsFlag:
		return confine.ServeTerminals()
	case args[0] == confine.EnterFlag:
		return confine.Enter()
	case args[0] == "--worker":
		return runWorker()
	case args[0] == "--save-env" && len(args) == 2:
		return saveEnv(args[1])
	}
	return errors.New("this program is started by sandgate serve, and takes no arguments")
}

func runSupervisor(uploaded bool) error {
	if file, err := os.Executable(); uploaded && err == nil {
		remove := func() {
			_ = os.Remove(file)
			_ = os.Remove(filepath.Dir(file))
		}
		if runtime.GOOS == "linux" {
			remove()
		} else {
			defer remove() // Without /proc, the file is needed to start the worker.
		}
	}
	if confine.Requested() {
		return confine.Isolate()
	}
	children := proc.NewChildren()
	self, err := children.SelfPath()
	if err != nil {
		return err
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return fmt.Errorf("make a socket: %w", err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	stop := stopSignals()
	worker, exit, err := children.Start(self, []string{programName, "--worker"}, &syscall.ProcAttr{
		Dir: "/", Env: os.Environ(), Files: []uintptr{0, 1, 2, uintptr(ends[1])},
	})
	if err != nil {
		return fmt.Errorf("start a second process from %s: %w", self, err)
	}
	_ = syscall.Close(ends[1])
	socket := os.NewFile(uintptr(ends[0]), "worker")
	defer socket.Close()
	go spawn.Supervise(socket)
	defer proc.EndDescendants()
	for {
		select {
		case <-stop:
			_ = syscall.Kill(worker, syscall.SIGTERM)
		case code := <-exit:
			if code > 128 {
				return fmt.Errorf("killed by signal %d", code-128)
			}
			return nil
		}
	}
}

// stopSignals subscribes to the signals that stop the runner. It also catches and drops SIGPIPE: if
// that were ignored instead, commands would inherit the setting.
func stopSignals() <-chan os.Signal {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	return stop
}

func runWorker() error {
	syscall.CloseOnExec(supervisorFD)
	if _, err := io.WriteString(os.Stdout, programName+" ready\n"); err != nil {
		return err
	}
	growPipe(uintptr(syscall.Stdin))
	growPipe(uintptr(syscall.Stdout))
	w := newWorker(spawn.NewCheck(os.NewFile(supervisorFD, "supervisor")))
	ended := make(chan error, 2)
	stop := stopSignals()
	go func() { ended <- w.serve(stdio{interruptible(syscall.Stdin), interruptible(syscall.Stdout)}) }()
	go func() {
		<-w.spawnCheck.Gone()
		ended <- errors.New("its first process was killed")
	}()
	defer w.close()
	select {
	case err := <-ended:
		return err
	case s := <-stop:
		return fmt.Errorf("stopped by a signal: %v", s)
	}
}

// interruptible returns a file for a standard stream, whose Close ends a read or a write that is
// under way. A session needs that to give up a link that has gone silent.
func interruptible(fd int) *os.File {
	_ = syscall.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "gateway")
}

// stdio joins standard input and output. The gateway sees them close only when the supervisor exits too.
type stdio struct {
	io.ReadCloser
	io.WriteCloser
}

func (s stdio) Close() error { return errors.Join(s.ReadCloser.Close(), s.WriteCloser.Close()) }
