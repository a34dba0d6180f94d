package spawn

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// writeToStderr writes a line to the stderr of a process whose exec is held, and reports whether it could.
func writeToStderr(pid int, line string) bool {
	fd, err := borrowStderr(pid)
	if err != nil {
		if fd, err = reopenStderrPipe(pid); err != nil {
			return false
		}
	}
	defer func() { _ = unix.Close(fd) }()
	// The reader may be the parent, which is itself waiting for the exec.
	ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	if _, err := unix.Poll(ready, 0); err != nil || ready[0].Revents != unix.POLLOUT {
		return false
	}
	_, err = unix.Write(fd, []byte(line+"\n"))
	return err == nil
}

// borrowStderr duplicates the descriptor. Docker allows that only with CAP_SYS_PTRACE.
func borrowStderr(pid int) (int, error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(process) }()
	return unix.PidfdGetfd(process, unix.Stderr, 0)
}

// reopenStderrPipe opens nothing but a pipe, since the process may hold a file that it has no right to write.
func reopenStderrPipe(pid int) (int, error) {
	path, err := unix.Open(fmt.Sprintf("/proc/%d/fd/2", pid), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(path) }()
	var on unix.Statfs_t
	if err := unix.Fstatfs(path, &on); err != nil || on.Type != unix.PIPEFS_MAGIC {
		return 0, os.ErrInvalid
	}
	return unix.Open(fmt.Sprintf("/proc/self/fd/%d", path), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}
