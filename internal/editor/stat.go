package editor

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/sandgate/sandgate/internal/fault"
)

// An Info describes a file of any type.
type Info struct {
	Name string
	Mode fs.FileMode
	Size int64
	// Modified is in seconds since 1970.
	Modified int64
	UID, GID uint32
	// Link is the text of a symlink.
	Link string
}

// Permissions returns the part of the mode that chmod(2) takes.
func (i Info) Permissions() uint32 {
	bits := uint32(i.Mode.Perm())
	for flag, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if i.Mode&flag != 0 {
			bits |= bit
		}
	}
	return bits
}

// Lstat describes the file at path, or the symlink itself if it is one.
func Lstat(path string) (Info, error) {
	found, err := os.Lstat(path)
	if err != nil {
		return Info{}, fileError("find", path, err)
	}
	owner := found.Sys().(*syscall.Stat_t)
	info := Info{Name: found.Name(), Mode: found.Mode(), Size: found.Size(), Modified: found.ModTime().Unix(), UID: owner.Uid, GID: owner.Gid}
	if info.Mode&fs.ModeSymlink != 0 {
		info.Link, err = os.Readlink(path)
	}
	return info, fileError("read", path, err)
}

// LstatAll describes a directory's entries, sorted by name. It has the limit of [Editor.List].
func LstatAll(dir string) ([]Info, error) {
	entries, more, err := readDir(dir)
	if err != nil {
		return nil, fileError("list", dir, err)
	}
	if more {
		return nil, fault.New(fault.TooLarge, "cannot list %s: it has over %d entries; use tar", dir, maxEntries)
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		info, err := Lstat(dir + "/" + entry.Name())
		if err == nil {
			infos = append(infos, info)
		} else if fault.From(err).Code != fault.NotFound { // It may have been removed meanwhile.
			return nil, err
		}
	}
	return infos, nil
}
