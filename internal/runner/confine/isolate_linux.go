package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
)

const (
	self = "/proc/self/exe"
	// viewFD is where Enter reads its view, and refusalFD where it says that the
	// kernel forbids what it needs. No command ever holds either.
	viewFD    = 3
	refusalFD = 4
)

// A refusal is the kernel's no to namespaces. Only that leads to the fallback:
// a command that spoils its home must not earn a weaker sandbox by it.
type refusal struct{ error }

// Isolate runs this program again, with no arguments, in the sandbox that the
// gateway has described. If it returns, that program has ended or never began.
func Isolate() error {
	// Capabilities and the parent's death signal belong to a thread.
	runtime.LockOSThread()
	var spec wire.Isolation
	if err := json.Unmarshal([]byte(os.Getenv(wire.IsolationVariable)), &spec); err != nil {
		return fmt.Errorf("read %s: %w", wire.IsolationVariable, err)
	}
	_ = os.Unsetenv(wire.IsolationVariable)
	v, err := newView(spec, os.Getenv("PATH"), os.Getenv("HOME"))
	if err != nil {
		return err
	}
	for _, dir := range []string{v.own(wire.OwnHome), v.own(wire.OwnTemp)} {
		if err := errors.Join(ensure(dir), os.Chmod(dir, 0o700)); err != nil {
			return err
		}
	}
	err = v.runInNamespaces()
	if !errors.As(err, new(refusal)) {
		return err
	}
	if abi() == 0 {
		return fmt.Errorf("this machine has neither namespaces (%w) nor Landlock: %s", err, wire.IsolationAdvice)
	}
	v.Gaps = append(v.Gaps, fmt.Sprintf("namespaces are forbidden here (%v), so only Landlock isolates the sandbox", err))
	gaps, err := v.fence()
	if err != nil {
		return fmt.Errorf("isolate with Landlock: %w", err)
	}
	// The sandbox's home is not at the user's path, where rustup would look.
	if rustup := filepath.Join(v.UserHome, ".rustup"); v.shows(rustup) {
		_ = os.Setenv("RUSTUP_HOME", rustup)
	}
	return become(Report{Kind: "landlock", Home: v.own(wire.OwnHome), Gaps: append(v.Gaps, gaps...)}, v.own(wire.OwnTemp))
}

func (v *view) runInNamespaces() error {
	plan, err := memoryFile("view")
	if err != nil {
		return err
	}
	defer func() { _ = plan.Close() }()
	refused, err := memoryFile("refusal")
	if err != nil {
		return err
	}
	defer func() { _ = refused.Close() }()
	if err := json.NewEncoder(plan).Encode(v); err != nil {
		return err
	}

	attr := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE},
		Pdeathsig:   syscall.SIGKILL,
	}
	if !v.HostNetwork {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	cmd := &exec.Cmd{
		Path: self, Args: []string{os.Args[0], EnterFlag}, SysProcAttr: attr,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{plan, refused},
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	defer signal.Stop(stop)
	if err := cmd.Start(); err != nil {
		return refusal{errors.Unwrap(err)}
	}
	go func() { _ = cmd.Process.Signal(<-stop) }()
	err = cmd.Wait()
	if why := contents(refused); len(why) > 0 {
		return refusal{errors.New(string(why))}
	}
	if cmd.ProcessState.Exited() {
		return nil // It has said why, if it failed.
	}
	return err
}

func memoryFile(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make a file in memory: %w", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// contents reads a file from its start, wherever its writer has left the offset.
func contents(f *os.File) []byte {
	data, _ := io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt64))
	return data
}

// Enter is the first process in the namespaces. It builds the sandbox there and
// becomes the runner.
func Enter() error {
	runtime.LockOSThread()
	if os.Getpid() != 1 {
		return errors.New(EnterFlag + " is for the runner's own use")
	}
	syscall.CloseOnExec(viewFD)
	syscall.CloseOnExec(refusalFD)
	var v view
	if err := json.Unmarshal(contents(os.NewFile(viewFD, "view")), &v); err != nil {
		return fmt.Errorf("read the sandbox's description: %w", err)
	}
	home, err := v.buildRoot()
	if errors.As(err, new(refusal)) {
		_, err = unix.Write(refusalFD, []byte(err.Error()))
		return err
	} else if err != nil {
		return fmt.Errorf("build the local sandbox: %w", err)
	}
	gaps, err := v.shutOutSockets()
	if err != nil {
		return fmt.Errorf("shut out the host's sockets: %w", err)
	}
	return become(Report{Kind: "namespaces", Home: home, Gaps: append(v.Gaps, gaps...)}, "/tmp")
}

// become gives up every privilege and starts this program afresh, which leaves
// no thread that has any.
func become(report Report, temp string) error {
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	// With no new privileges, not even root gets its capabilities back by exec.
	// The bounding set is emptied too, where this process may do that.
	for capability := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil; {
		capability++
	}
	// This leaves the user's session keyring, if keyrings can be used at all.
	_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	var none [2]unix.CapUserData
	if err := errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		os.Setenv(reportVariable, string(text)), os.Setenv("HOME", report.Home), os.Setenv("TMPDIR", temp),
	); err != nil {
		return fmt.Errorf("give up privileges: %w", err)
	}
	return fmt.Errorf("start the isolated runner: %w", syscall.Exec(self, []string{filepath.Base(os.Args[0])}, os.Environ()))
}
