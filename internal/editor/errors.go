package editor

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/sandgate/sandgate/internal/fault"
)

func badInput(format string, args ...any) error {
	return fault.New(fault.BadInput, format, args...)
}

// fileError turns err into a message for the caller, without the names of temporary files. It
// returns nil for nil, and a *fault.Error as it is.
func fileError(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return fault.New(fault.Internal, "cannot %s %s: %v", verb, path, err)
	}
	code, cause := fault.Internal, errno.Error()
	switch errno {
	case syscall.ENOENT:
		code, cause = fault.NotFound, "it does not exist"
	case syscall.ENOTDIR:
		code, cause = fault.BadInput, "a part of the path is a file, not a directory"
	case syscall.EISDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EILSEQ:
		code = fault.BadInput
	case syscall.EACCES, syscall.EPERM, syscall.EROFS:
		code = fault.Forbidden
	case syscall.EEXIST, syscall.ENOTEMPTY, syscall.EBUSY, syscall.ETXTBSY:
		code = fault.Conflict
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG:
		code = fault.TooLarge
	}
	return fault.New(code, "cannot %s %s: %s", verb, path, cause)
}

// checkRegular refuses anything but a regular file, and says what it is.
func checkRegular(path string, mode fs.FileMode) error {
	kind := "special file"
	switch {
	case mode.IsRegular():
		return nil
	case mode.IsDir():
		kind = "directory"
	case mode&fs.ModeNamedPipe != 0:
		kind = "FIFO (named pipe)"
	case mode&fs.ModeSocket != 0:
		kind = "socket"
	case mode&fs.ModeDevice != 0:
		kind = "device"
	}
	return badInput("%s is a %s, not a regular file", path, kind)
}
