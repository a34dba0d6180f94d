package state

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const ownerFile = "serve.lock"

// ErrInUse is wrapped by the error of [Open] while another gateway owns the directory.
var ErrInUse = errors.New("in use")

// InUse reports whether a gateway owns dir. Unlike a saved address, that ends with a crash.
func InUse(dir string) bool {
	file, err := os.Open(filepath.Join(dir, ownerFile))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return hasOwner(file)
}

// hasOwner finds out by holding a shared lock for a moment.
func hasOwner(file *os.File) bool {
	err := unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	return errors.Is(err, unix.EWOULDBLOCK)
}

// takeOwnership locks file. It waits for callers of [InUse], but not for an owner.
func takeOwnership(file *os.File) error {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(time.Millisecond) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) || hasOwner(file) || time.Now().After(deadline) {
			return err
		}
	}
}
