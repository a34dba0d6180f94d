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
	selfExe = "/proc/self/exe"
	// Enter reads its view from viewFD, and writes an unsupportedError to unsupportedFD. Commands
	// inherit neither.
	viewFD        = 3
	unsupportedFD = 4
)

// An unsupportedError means that the kernel forbids namespaces. No other error falls back to
// Landlock, or a command could get a weaker sandbox by damaging its home directory.
type unsupportedError struct{ error }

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
	for _, dir := range []string{v.privateDir(wire.HomeDirName), v.privateDir(wire.TempDirName)} {
		if err := errors.Join(mkdirIfMissing(dir), os.Chmod(dir, 0o700)); err != nil {
			return err
		}
	}
	err = v.runInNamespaces()
	if !errors.As(err, new(unsupportedError)) {
		return err
	}
	if landlockABI() == 0 {
		return fmt.Errorf("this machine has neither namespaces (%w) nor Landlock: %s", err, wire.IsolationAdvice)
	}
	v.Gaps = append(v.Gaps, fmt.Sprintf("namespaces are forbidden here (%v), so only Landlock isolates the sandbox", err))
	if v.Git != nil {
		v.Gaps = append(v.Gaps, gitGap)
	}
	terminals, err := startTerminalServer()
	if err != nil {
		return fmt.Errorf("start the process that opens terminals: %w", err)
	}
	gaps, err := v.restrictWithLandlock()
	if err != nil {
		return fmt.Errorf("isolate with Landlock: %w", err)
	}
	// The sandbox's home is not at the user's path, where rustup would look.
	if rustup := filepath.Join(v.UserHome, ".rustup"); v.contains(rustup) {
		_ = os.Setenv("RUSTUP_HOME", rustup)
	}
	return execUnprivileged(Report{Kind: "landlock", Home: v.privateDir(wire.HomeDirName), Gaps: append(v.Gaps, gaps...), TerminalsFD: terminals}, v.privateDir(wire.TempDirName))
}

func (v *view) runInNamespaces() error {
	viewFile, err := memoryFile("view")
	if err != nil {
		return err
	}
	defer func() { _ = viewFile.Close() }()
	unsupported, err := memoryFile("unsupported")
	if err != nil {
		return err
	}
	defer func() { _ = unsupported.Close() }()
	if err := json.NewEncoder(viewFile).Encode(v); err != nil {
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
		Path: selfExe, Args: []string{os.Args[0], EnterFlag}, SysProcAttr: attr,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{viewFile, unsupported},
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	defer signal.Stop(stop)
	if err := cmd.Start(); err != nil {
		return unsupportedError{errors.Unwrap(err)}
	}
	go func() { _ = cmd.Process.Signal(<-stop) }()
	err = cmd.Wait()
	if why := readFromStart(unsupported); len(why) > 0 {
		return unsupportedError{errors.New(string(why))}
	}
	if cmd.ProcessState.Exited() {
		return nil // If it failed, it has printed the reason.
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

// readFromStart returns all of f, whatever its current offset.
func readFromStart(f *os.File) []byte {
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
	syscall.CloseOnExec(unsupportedFD)
	var v view
	if err := json.Unmarshal(readFromStart(os.NewFile(viewFD, "view")), &v); err != nil {
		return fmt.Errorf("read the sandbox's description: %w", err)
	}
	home, err := v.buildRoot()
	if errors.As(err, new(unsupportedError)) {
		_, err = unix.Write(unsupportedFD, []byte(err.Error()))
		return err
	} else if err != nil {
		return fmt.Errorf("build the local sandbox: %w", err)
	}
	gaps, err := v.blockHostSockets()
	if err != nil {
		return fmt.Errorf("shut out the host's sockets: %w", err)
	}
	report := Report{Kind: "namespaces", Home: home, Gaps: append(v.Gaps, gaps...)}
	if v.Git != nil {
		report.GitDir = v.Git.Dir
		// The workspace is a mount, and git would not look above it for the repository.
		_ = os.Setenv("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1")
	}
	return execUnprivileged(report, "/tmp")
}

// execUnprivileged drops every privilege and executes this program again, so that no thread keeps any.
func execUnprivileged(report Report, temp string) error {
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
	return fmt.Errorf("start the isolated runner: %w", syscall.Exec(selfExe, []string{filepath.Base(os.Args[0])}, os.Environ()))
}
