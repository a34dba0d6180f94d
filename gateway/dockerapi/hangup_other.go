//go:build !linux

package dockerapi

import (
	"errors"

	"golang.org/x/sys/unix"
)

// peerClosed reports whether the peer has closed both directions. It tries an empty
// write, since macOS raises POLLHUP for a half-close too.
func peerClosed(fd int) bool {
	_, err := unix.Write(fd, nil)
	return errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ENOTCONN)
}
