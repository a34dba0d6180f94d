//go:build !linux

package dockerapi

import (
	"errors"

	"golang.org/x/sys/unix"
)

// peerClosed tells a close from a half-close by an empty write, since macOS
// raises POLLHUP for both.
func peerClosed(fd int) bool {
	_, err := unix.Write(fd, nil)
	return errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ENOTCONN)
}
