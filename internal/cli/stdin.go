package cli

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// mayHaveInput reports whether in is worth reading. The null device is not, and nor is the
// terminal of a job in the background, since a read of that would stop this process.
func mayHaveInput(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return true
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return true
	}
	if null, err := os.Stat(os.DevNull); err == nil && os.SameFile(info, null) {
		return false
	}
	foreground, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	return err != nil || foreground == unix.Getpgrp()
}
