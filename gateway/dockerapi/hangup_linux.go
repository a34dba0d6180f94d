package dockerapi

import (
	"errors"

	"golang.org/x/sys/unix"
)

// peerClosed reports whether the peer has closed both directions. A half-close does not raise POLLHUP.
func peerClosed(fd int) bool {
	fds := []unix.PollFd{{Fd: int32(fd)}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0
		}
	}
}
