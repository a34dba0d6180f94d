package tree

import (
	"errors"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// A file that changes twice within one tick of the file system's clock may keep its times.
// These are bounds on that tick, where times have fractions of a second and where they have none.
const (
	fineTick   = 50 * time.Millisecond
	coarseTick = 2 * time.Second
)

// entryOf describes a file that was looked at after now. It sets no name.
func entryOf(stat *unix.Stat_t, now time.Time) wire.TreeEntry {
	entry := wire.TreeEntry{Mode: fs.FileMode(stat.Mode & 0o777)}
	if stat.Mode&unix.S_ISUID != 0 {
		entry.Mode |= fs.ModeSetuid
	}
	if stat.Mode&unix.S_ISGID != 0 {
		entry.Mode |= fs.ModeSetgid
	}
	if stat.Mode&unix.S_ISVTX != 0 {
		entry.Mode |= fs.ModeSticky
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		entry.Mode |= fs.ModeDir
	case unix.S_IFLNK:
		entry.Mode, entry.Size, entry.Stamp = fs.ModeSymlink|fs.ModePerm, stat.Size, stampOf(stat, now)
	case unix.S_IFREG:
		entry.Size, entry.Stamp = stat.Size, stampOf(stat, now)
	default:
		entry.Mode, entry.LeftOut = entry.Mode|fs.ModeIrregular, wire.Special
	}
	return entry
}

// stampOf mixes a file's times and inode. The time of change is among them, since no program can set that.
func stampOf(stat *unix.Stat_t, now time.Time) uint64 {
	tick := fineTick
	if stat.Ctim.Nsec == 0 {
		tick = coarseTick
	}
	if stat.Ctim.Nano() >= now.UnixNano()-int64(tick) {
		return 0
	}
	var stamp uint64
	for _, part := range [...]uint64{uint64(stat.Ctim.Nano()), uint64(stat.Mtim.Nano()), stat.Ino} {
		stamp = (stamp ^ part) * 0x9e3779b97f4a7c15
		stamp ^= stamp >> 32
	}
	return stamp
}

// retry repeats a system call that a signal interrupted.
func retry(call func() error) error {
	for {
		if err := call(); err == nil || !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openAt(dir int, name string, flags int) (fd int, err error) {
	err = retry(func() (err error) { fd, err = unix.Openat(dir, name, flags, 0); return err })
	return fd, err
}

// isGone reports whether err means that a file was removed or replaced since it was seen.
func isGone(err error) bool {
	return err != nil && (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP))
}

func isDenied(err error) bool { return err != nil && errors.Is(err, fs.ErrPermission) }

func cannotRead(path string, err error) error {
	return fault.New(fault.Conflict, "cannot read %q: %v", path, err)
}
