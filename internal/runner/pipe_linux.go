package runner

import "golang.org/x/sys/unix"

// largePipeSize is enough for a writer to run well ahead of its reader. The kernel
// counts it against an allowance for each user, 64 MiB by default.
const largePipeSize = 256 << 10

func pipeCloseOnExec(ends []int) error { return unix.Pipe2(ends, unix.O_CLOEXEC) }

// growPipe enlarges the pipe fd, if it can, so that its reader and writer wake each other less often.
func growPipe(fd uintptr) {
	if size, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil && size < largePipeSize {
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, largePipeSize)
	}
}
