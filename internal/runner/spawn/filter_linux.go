package spawn

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
)

// An execCall is a system call that starts a program.
type execCall struct {
	arch, number uint32
	// at is set for execveat.
	at          bool
	pointerSize int
}

const x32 = 0x40000000

// execCalls covers every ABI that an amd64 or an arm64 kernel serves.
var execCalls = []execCall{
	{unix.AUDIT_ARCH_X86_64, 59, false, 8}, {unix.AUDIT_ARCH_X86_64, 322, true, 8},
	{unix.AUDIT_ARCH_X86_64, x32 | 520, false, 4}, {unix.AUDIT_ARCH_X86_64, x32 | 545, true, 4},
	{unix.AUDIT_ARCH_I386, 11, false, 4}, {unix.AUDIT_ARCH_I386, 358, true, 4},
	{unix.AUDIT_ARCH_AARCH64, 221, false, 8}, {unix.AUDIT_ARCH_AARCH64, 281, true, 8},
	{unix.AUDIT_ARCH_ARM, 11, false, 4}, {unix.AUDIT_ARCH_ARM, 387, true, 4},
}

// probeBytes is what the supervisor reads, to test that it can read this process's memory.
var probeBytes = [8]byte{1}

// Prepare has the supervisor compile rules in the background, which takes some milliseconds.
//
// start waits for that, and turns the check on, for good, for all that this process starts.
// Its error says why the check cannot work here, and the check then stays off.
func (c *Check) Prepare(rules wire.SpawnCheck) (start func(Config) error) {
	flags, err := filterFlags()
	if err != nil {
		return func(Config) error { return err }
	}
	compiled := make(chan error, 1)
	go func() { compiled <- c.call(request{Rules: &rules}) }()
	return func(config Config) error {
		if err := <-compiled; err != nil {
			return err
		}
		return c.start(config, flags)
	}
}

func (c *Check) start(config Config, flags uintptr) error {
	if err := setTag(0, workerTag); err != nil {
		return fmt.Errorf("the limit on file locks (ulimit -x) must be unlimited: %w", err)
	}
	if err := c.call(request{Start: &startRequest{Config: config, Worker: os.Getpid(), Probe: uint64(uintptr(unsafe.Pointer(&probeBytes)))}}); err != nil {
		return err
	}
	listener, err := installFilter(flags)
	if err != nil {
		return err
	}
	// Close this copy, so that an exec fails rather than blocks once the supervisor is gone.
	defer unix.Close(listener)
	if err := unix.Sendmsg(int(c.socket.Fd()), []byte{0}, unix.UnixRights(listener), nil, 0); err != nil {
		return fmt.Errorf("%w: %w", errGone, err)
	}
	c.active.Store(true)
	return nil
}

// filterFlags returns the best seccomp flags that the kernel supports. With a nil filter, EFAULT
// means that the flags were accepted.
func filterFlags() (uintptr, error) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return 0, errors.New("it needs an amd64 or arm64 processor")
	}
	// Without SPEC_ALLOW, older kernels slow every filtered process with a Spectre mitigation.
	const needed = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH |
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	var errno unix.Errno
	for _, flags := range []uintptr{needed | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, needed} {
		if _, errno = setFilter(flags, nil); errno == unix.EFAULT {
			return flags, nil
		}
	}
	return 0, fmt.Errorf("it needs seccomp notifications, which came with Linux 5.7 and which emulators lack (%w)", errno)
}

func setFilter(flags uintptr, program *unix.SockFprog) (int, unix.Errno) {
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program)))
	return int(fd), errno
}

func installFilter(flags uintptr) (listener int, err error) {
	const (
		load, equals, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
		numberAt, archAt   = 0, 4
	)
	var code []unix.SockFilter
	for _, call := range execCalls {
		code = append(code,
			unix.SockFilter{Code: load, K: archAt}, unix.SockFilter{Code: equals, K: call.arch, Jf: 3},
			unix.SockFilter{Code: load, K: numberAt}, unix.SockFilter{Code: equals, K: call.number, Jf: 1},
			unix.SockFilter{Code: give, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	code = append(code, unix.SockFilter{Code: give, K: unix.SECCOMP_RET_ALLOW})
	program := &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}

	// no_new_privs is set on one thread, and spreads to the others with the filter.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	listener, errno := setFilter(flags, program)
	if errno == unix.EACCES && unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == nil {
		listener, errno = setFilter(flags, program)
	}
	switch errno {
	case 0:
		return listener, nil
	case unix.EBUSY:
		return 0, errors.New("another supervisor already watches the sandbox's system calls, and Linux allows only one")
	default:
		return 0, fmt.Errorf("the kernel refused its seccomp filter: %w", errno)
	}
}

// A notification is the kernel's struct seccomp_notif.
type notification struct {
	id           uint64
	pid, _       uint32
	number, arch uint32
	_            uint64
	args         [6]uint64
}

// A response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// A listener is the seccomp descriptor on which blocked execs are received and answered.
type listener int

func (l listener) receive(n *notification) unix.Errno {
	*n = notification{}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(n)))
	return errno
}

// respond fails an exec with errno, or lets it go on if that is 0. The process may have gone.
func (l listener) respond(id uint64, errno unix.Errno) {
	r := response{id: id, errno: -int32(errno)}
	if errno == 0 {
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for {
		if _, _, errno := unix.RawSyscall(unix.SYS_IOCTL, uintptr(l), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r))); errno != unix.EINTR {
			return
		}
	}
}

// isPending reports whether an exec is still blocked, which proves that its pid has not been reused.
func (l listener) isPending(id uint64) bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), unix.SECCOMP_IOCTL_NOTIF_ID_VALID, uintptr(unsafe.Pointer(&id)))
	return errno != unix.ENOENT
}

// hasNoProcesses reports whether no process has the filter any more.
func (l listener) hasNoProcesses() bool {
	fds := []unix.PollFd{{Fd: int32(l)}}
	_, _ = unix.Poll(fds, 0)
	return fds[0].Revents&unix.POLLHUP != 0
}

// enableSyncWakeUp runs the supervisor on the blocked process's CPU, which is faster. It needs Linux 6.6.
func (l listener) enableSyncWakeUp() {
	_ = unix.IoctlSetInt(int(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}
