// Package runner is the program inside a sandbox. It runs commands and edits
// files for the gateway, which it reaches over its standard streams.
//
// It is two processes. The worker serves the gateway and starts the commands.
// The keeper, its parent, judges the programs that they start, and outlives the
// worker to end whatever it leaves. If the keeper dies first, the worker does that.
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
	// keeperFD is the worker's end of a socket whose other end the keeper holds.
	keeperFD = 3
)

// Main runs the part that args ask for.
func Main(args []string) error {
	switch {
	case len(args) == 0:
		return keep(false)
	case args[0] == "--uploaded":
		return keep(true)
	case args[0] == confine.EnterFlag:
		return confine.Enter()
	case args[0] == "--worker":
		return work()
	case args[0] == "--save-env" && len(args) == 2:
		return saveEnv(args[1])
	}
	return errors.New("this program is started by sandgate serve, and takes no arguments")
}

// ownPath returns a path at which this process and its children can start this program.
func ownPath() (string, error) {
	if runtime.GOOS == "linux" {
		return fmt.Sprintf("/proc/%d/exe", os.Getpid()), nil
	}
	return os.Executable()
}

func keep(uploaded bool) error {
	if file, err := os.Executable(); uploaded && err == nil {
		remove := func() {
			_ = os.Remove(file)
			_ = os.Remove(filepath.Dir(file))
		}
		if runtime.GOOS == "linux" {
			remove()
		} else {
			defer remove() // Only /proc can start a program that has no name.
		}
	}
	if confine.Wanted() {
		return confine.Isolate()
	}
	self, err := ownPath()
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
	worker, exit, err := proc.NewChildren().Start(self, []string{programName, "--worker"}, &syscall.ProcAttr{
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

// stopSignals also catches SIGPIPE, which ignoring would pass on to commands.
func stopSignals() <-chan os.Signal {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	return stop
}

func work() error {
	syscall.CloseOnExec(keeperFD)
	if _, err := io.WriteString(os.Stdout, programName+" ready\n"); err != nil {
		return err
	}
	widen(uintptr(syscall.Stdin))
	widen(uintptr(syscall.Stdout))
	w := newWorker(spawn.NewCheck(os.NewFile(keeperFD, "keeper")))
	ended := make(chan error, 2)
	stop := stopSignals()
	go func() { ended <- w.serve(stdio{os.Stdin, os.Stdout}) }()
	go func() {
		<-w.check.Gone()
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

// stdio is closed by the end of the process.
type stdio struct {
	io.Reader
	io.Writer
}

func (stdio) Close() error { return nil }
