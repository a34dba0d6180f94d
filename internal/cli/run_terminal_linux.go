package cli

import "golang.org/x/sys/unix"

// discardInput drops what a terminal has sent and nobody has read.
func discardInput(fd int) { _ = unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) }
