// Package editor views and edits files from inside a sandbox. An edit changes
// only the bytes that it was asked to change, and is applied whole or not at
// all. Every error is a *fault.Error.
package editor

import (
	"cmp"
	"errors"
	"hash/maphash"
	"io/fs"
	"sync"
	"syscall"

	"github.com/sandgate/sandgate/internal/fault"
)

// An Editor reads anywhere, and writes only under its roots. It is safe for concurrent use.
type Editor struct {
	roots      []string // symlinks resolved
	journalDir string   // set by Recover

	seed      maphash.Seed
	pathLocks [64]sync.Mutex // indexed by a hash of the path
}

// New returns an Editor that writes under roots. Their symlinks are resolved
// now, so a root that later becomes a link opens nothing new. A root that
// cannot be resolved allows nothing.
func New(roots []string) *Editor {
	e := &Editor{seed: maphash.MakeSeed()}
	for _, root := range roots {
		if resolved, err := Resolve(root); err == nil {
			e.roots = append(e.roots, resolved)
		}
	}
	return e
}

// Do checks and carries out r, and returns the text to show the caller.
func (e *Editor) Do(r Request) (string, error) {
	if err := r.Check(); err != nil {
		return "", err
	}
	r.MaxChars = cmp.Or(r.MaxChars, defaultMaxChars)
	var out string
	var err error
	switch r.Command {
	case commandView:
		out, err = view(r)
	case commandCreate:
		out, err = e.create(r)
	case commandReplace:
		out, err = e.edit(r, replace)
	case commandInsert:
		out, err = e.edit(r, insert)
	}
	return clip(out, r.MaxChars), err
}

// lockPath waits until no other write of this Editor's holds the resolved path target.
func (e *Editor) lockPath(target string) (unlock func()) {
	mu := &e.pathLocks[maphash.String(e.seed, target)%uint64(len(e.pathLocks))]
	mu.Lock()
	return mu.Unlock
}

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
