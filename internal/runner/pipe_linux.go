package runner

import "golang.org/x/sys/unix"

// widePipe is enough for a writer to run well ahead of its reader. The kernel
// counts it against an allowance for each user, 64 MiB by default.
const widePipe = 256 << 10

func pipeCloseOnExec(ends []int) error { return unix.Pipe2(ends, unix.O_CLOEXEC) }

// widen makes fd's two ends wake each other less often, if it is a pipe and the kernel agrees.
func widen(fd uintptr) {
	if size, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil && size < widePipe {
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, widePipe)
	}
}
