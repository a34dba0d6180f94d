package confine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// minTerminalsFD is above the descriptors that are rearranged when the worker is started.
const minTerminalsFD = 100

// startTerminalServer starts the process that opens terminals for a sandbox under Landlock alone.
// Such a sandbox may not open /dev/pts, where the user's own terminals are, so call this before it is
// restricted. The socket that is returned stays open through exec, and the server ends with it.
func startTerminalServer() (socket int, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	theirs := os.NewFile(uintptr(ends[1]), "terminals")
	defer func() { _, _ = theirs.Close(), unix.Close(ends[0]) }()
	cmd := &exec.Cmd{Path: selfExe, Args: []string{os.Args[0], TerminalsFlag}, Dir: "/", Env: []string{}, Stdin: theirs}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return unix.FcntlInt(uintptr(ends[0]), unix.F_DUPFD, minTerminalsFD)
}

// ServeTerminals answers each message on stdin with both ends of a new terminal, or with why there is none.
func ServeTerminals() error {
	for {
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			return nil //nolint:nilerr // The runner has ended.
		}
		master, tty, err := pty.Open()
		if err != nil {
			err = unix.Sendmsg(unix.Stdin, []byte(err.Error()), nil, nil, 0)
		} else {
			err = unix.Sendmsg(unix.Stdin, []byte{0}, unix.UnixRights(int(master.Fd()), int(tty.Fd())), nil, 0)
			_, _ = master.Close(), tty.Close()
		}
		if err != nil {
			return err
		}
	}
}

// TerminalOpener returns the function that opens a terminal in this sandbox. Call it before any command starts.
func (r Report) TerminalOpener() func() (master, tty *os.File, err error) {
	if r.TerminalsFD == 0 {
		return pty.Open
	}
	unix.CloseOnExec(r.TerminalsFD)
	var turn sync.Mutex
	return func() (master, tty *os.File, err error) {
		turn.Lock()
		defer turn.Unlock()
		if err := unix.Sendmsg(r.TerminalsFD, []byte{0}, nil, nil, unix.MSG_NOSIGNAL); err != nil {
			return nil, nil, fmt.Errorf("the process that opens them is gone: %w", err)
		}
		return receiveTerminal(r.TerminalsFD)
	}
}

func receiveTerminal(socket int) (master, tty *os.File, err error) {
	text, control := make([]byte, 256), make([]byte, unix.CmsgSpace(2*4))
	n, controlLen, _, _, err := unix.Recvmsg(socket, text, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err != nil || len(messages) != 1 {
		return nil, nil, fmt.Errorf("the process that opens them answered %q", text[:n])
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 2 {
		for _, fd := range fds {
			_ = unix.Close(fd)
		}
		return nil, nil, errors.New("the runner has too many open files")
	}
	return os.NewFile(uintptr(fds[0]), "master"), os.NewFile(uintptr(fds[1]), "tty"), nil
}
