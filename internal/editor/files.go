package editor

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sandgate/sandgate/internal/fault"
)

// maxEntries bounds a listing.
const maxEntries = 50_000

// An Entry is one name in a directory.
type Entry struct {
	Name string `json:"name"`
	// Type is file, dir, symlink or other.
	Type string `json:"type"`
	// Size is a file's length in bytes, and zero for the other types.
	Size int64 `json:"size"`
}

// Open opens a regular file for reading, and refuses anything else without blocking.
func (e *Editor) Open(path string) (*os.File, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	f, _, err := openRegular(path)
	return f, err
}

func openRegular(path string) (*os.File, fs.FileInfo, error) {
	// Check the type first, since opening a device or a FIFO can have side effects.
	info, err := os.Stat(path)
	if err == nil {
		err = checkRegular(path, info.Mode())
	}
	if err != nil {
		return nil, nil, fileError("read", path, err)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, fileError("read", path, err)
	}
	if info, err = f.Stat(); err == nil {
		err = checkRegular(path, info.Mode())
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, fileError("read", path, err)
	}
	return f, info, nil
}

// Put makes or replaces the file at path with all that r yields, and makes its
// parents. The file gets mode, as chmod(2) takes it. A replaced file keeps its
// owner, and its own mode if mode is nil. If r fails, nothing changes.
func (e *Editor) Put(path string, r io.Reader, mode *uint32) error {
	target, err := e.writeTarget(path)
	if err != nil {
		return err
	}
	old, err := statWritable(target)
	if err != nil {
		return fileError("write", path, err)
	}
	// Stage the content before taking the lock, so that a slow upload does not block edits.
	staged, err := e.stage(target, old, r)
	if err != nil {
		return fileError("write", path, err)
	}
	defer staged.discard()
	defer e.lockPath(target)()
	if mode != nil {
		return fileError("write", path, staged.commitWithMode(*mode))
	}
	return fileError("write", path, staged.commit())
}

// Remove deletes a file, an empty directory, or a symlink itself.
func (e *Editor) Remove(path string) error {
	if err := checkPath(path); err != nil {
		return err
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if name == "" || name == "." || name == ".." {
		return badInput("cannot remove %s: end the path with the name of what to remove", path)
	}
	dir, err := Resolve(dir)
	if err != nil {
		return err
	}
	target := filepath.Join(dir, name)
	if err := e.CheckRoots(path, target); err != nil {
		return err
	}
	if slices.Contains(e.roots, target) {
		return fault.New(fault.Forbidden, "cannot remove %s: only what is inside a `writable` or working directory can be removed", path)
	}
	defer e.lockPath(target)()
	return fileError("remove", path, os.Remove(target))
}

// List returns a directory's entries, hidden ones too, sorted by name. More
// than 50,000 is an error, so that a listing is never silently incomplete.
func (e *Editor) List(path string) ([]Entry, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	found, more, err := readDir(path)
	if err != nil {
		return nil, fileError("list", path, err)
	}
	if more {
		return nil, fault.New(fault.TooLarge, "cannot list %s: it has over %d entries; use find or ls", path, maxEntries)
	}
	entries := make([]Entry, 0, len(found))
	for _, f := range found {
		entry := Entry{Name: f.Name(), Type: "other"}
		switch {
		case f.IsDir():
			entry.Type = "dir"
		case f.Type()&fs.ModeSymlink != 0:
			entry.Type = "symlink"
		case f.Type().IsRegular():
			entry.Type = "file"
			if info, err := f.Info(); err == nil {
				entry.Size = info.Size()
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// readDir returns about maxEntries entries at most, sorted, and whether it stopped early.
func readDir(path string) (entries []fs.DirEntry, more bool, err error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = dir.Close() }()
	for len(entries) <= maxEntries {
		batch, err := dir.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, false, err
		}
		entries = append(entries, batch...)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, len(entries) > maxEntries, nil
}
