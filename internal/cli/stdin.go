package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// pipeWait is how long a pipe has to show that it carries input. Many programs
// leave a child's stdin open and never write to it.
const pipeWait = 250 * time.Millisecond

// hasInput reports whether in has bytes to read, or gets some within wait. It
// reads nothing. A terminal or another device never counts.
func hasInput(in io.Reader, wait time.Duration) bool {
	file, ok := in.(*os.File)
	if !ok {
		return true
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&fs.ModeDevice != 0 {
		return false
	}
	if info.Mode().IsRegular() {
		return true
	}
	fd := int(file.Fd())
	deadline := time.Now().Add(wait)
	for {
		polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		ready, err := unix.Poll(polled, int(max(time.Until(deadline), 0).Milliseconds()))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || ready == 0 {
			return false
		}
		// The end of input makes a descriptor ready too.
		waiting, err := unix.IoctlGetInt(fd, fionread)
		return err != nil || waiting > 0
	}
}
