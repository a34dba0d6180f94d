package tree

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
)

// A reader sends files, and keeps the directory of the last one open.
type reader struct {
	out               io.Writer
	workspace, gitDir string
	hashes            bool
	began             time.Time
	buffer, scratch   []byte
	// dirFD is the directory dirPath, or -1.
	dirPath string
	dirFD   int
}

// Read writes the answer to a [wire.ReadTree].
func Read(out io.Writer, workspace string, request wire.ReadTree) (err error) {
	r := &reader{out: out, workspace: workspace, gitDir: request.GitDir, hashes: request.Hashes, began: time.Now(), dirFD: -1}
	defer r.closeDir()
	wire.WithBuffer(func(buffer []byte) {
		r.buffer = buffer
		for _, path := range request.Paths.Split() {
			if err = r.send(path); err != nil {
				err = cannotRead(path, err)
				return
			}
		}
	})
	return err
}

func (r *reader) send(file string) error {
	dir, name := path.Split(file)
	fd, err := -1, r.openDir(dir)
	if err == nil {
		fd, err = openAt(r.dirFD, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC)
		if err != nil && errors.Is(err, unix.ELOOP) {
			return r.sendLink(name)
		}
	}
	switch {
	case isGone(err):
		return r.sendEntry(wire.TreeEntry{Mode: fs.ModeDir})
	case isDenied(err):
		return r.sendEntry(wire.TreeEntry{LeftOut: wire.Unreadable})
	case err != nil:
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	entry := entryOf(&stat, r.began)
	if !entry.Mode.IsRegular() {
		return r.sendEntry(entry)
	}
	return r.sendContent(entry, func(p []byte) (n int, err error) {
		err = retry(func() (err error) { n, err = unix.Read(fd, p); return err })
		return n, err
	})
}

func (r *reader) sendLink(name string) error {
	var stat unix.Stat_t
	n, err := 0, unix.Fstatat(r.dirFD, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil {
		n, err = unix.Readlinkat(r.dirFD, name, r.buffer)
	}
	if isGone(err) || errors.Is(err, unix.EINVAL) {
		return r.sendEntry(wire.TreeEntry{Mode: fs.ModeDir})
	} else if err != nil {
		return err
	}
	entry := wire.TreeEntry{Mode: fs.ModeSymlink | fs.ModePerm, Size: int64(n), Stamp: stampOf(&stat, r.began)}
	return r.sendContent(entry, strings.NewReader(string(r.buffer[:n])).Read)
}

func (r *reader) sendEntry(entry wire.TreeEntry) error {
	r.scratch = entry.Append(r.scratch[:0])
	_, err := r.out.Write(r.scratch)
	return err
}

// sendContent sends an entry and exactly its Size in bytes, or their hash. read returns 0 at the end.
func (r *reader) sendContent(entry wire.TreeEntry, read func([]byte) (int, error)) error {
	if err := r.sendEntry(entry); err != nil {
		return err
	}
	to, trailer := r.out, func() []byte { return r.scratch[:0] }
	if r.hashes {
		hash := sha1.New()
		fmt.Fprintf(hash, "blob %d\x00", entry.Size)
		to, trailer = hash, func() []byte { return hash.Sum(r.scratch[:0]) }
	}
	var short byte
	for left := entry.Size; left > 0; {
		piece := r.buffer[:min(left, int64(len(r.buffer)))]
		n, err := read(piece)
		if err != nil {
			return err
		}
		if n == 0 {
			clear(piece)
			n, short = len(piece), 1
		}
		if _, err := to.Write(piece[:n]); err != nil {
			return err
		}
		left -= int64(n)
	}
	_, err := r.out.Write(append(trailer(), short))
	return err
}

// openDir opens a directory of the tree, whose path is empty or ends in a slash. It follows no link below the root.
func (r *reader) openDir(dir string) error {
	if r.dirFD >= 0 && dir == r.dirPath {
		return nil
	}
	r.closeDir()
	root := r.workspace
	rest, inGit := strings.CutPrefix(dir, wire.GitRoot+"/")
	if inGit {
		root = r.gitDir
	}
	fd, err := openAt(unix.AT_FDCWD, root, openDirFlags)
	for name := range strings.SplitSeq(rest, "/") {
		if parent := fd; err == nil && name != "" {
			fd, err = openAt(parent, name, openDirFlags|unix.O_NOFOLLOW)
			_ = unix.Close(parent)
		}
	}
	if err == nil {
		r.dirPath, r.dirFD = dir, fd
	}
	return err
}

func (r *reader) closeDir() {
	if r.dirFD >= 0 {
		_ = unix.Close(r.dirFD)
		r.dirFD = -1
	}
}
