package gitmirror

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// errBusy means that git is at work on a file. Its next step starts another pass.
var errBusy = errors.New("the file is in use")

// A stamp identifies a version of a file. It is zero for a file that is missing.
type stamp struct {
	Inode          uint64
	Size, Modified int64
	Mode           fs.FileMode
}

func (s stamp) exists() bool { return s != stamp{} }

func stampOf(info fs.FileInfo, err error) stamp {
	if err != nil || !info.Mode().IsRegular() {
		return stamp{}
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stamp{stat.Ino, info.Size(), info.ModTime().UnixNano(), info.Mode()}
}

// list returns the regular files of one side, but for locks and what is shared, and watches their directories.
func (m *Mirror) list(side *os.Root) map[string]stamp {
	files := map[string]stamp{}
	_ = fs.WalkDir(side.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains(m.state.Shared, name):
			return fs.SkipDir
		case entry.IsDir():
			m.changes.add(filepath.Join(side.Name(), name))
		case entry.Type() == fs.ModeSymlink && side == m.host:
			// Users link their hooks to scripts in the working tree. No link is ever copied out.
			if target, err := side.Readlink(name); err == nil && m.sandbox.MkdirAll(path.Dir(name), 0o777) == nil {
				_ = m.sandbox.Symlink(target, name)
			}
		case !strings.HasSuffix(name, ".lock") && path.Base(name) != packedRefs+".new":
			if s := stampOf(entry.Info()); s.exists() {
				files[name] = s
			}
		}
		return nil
	})
	return files
}

// open opens the version of a file that was listed. It does not block if that has become a pipe.
func open(side *os.Root, name string, version stamp) (*os.File, error) {
	f, err := side.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, errBusy
	} else if err != nil {
		return nil, err
	}
	if stampOf(f.Stat()) != version {
		_ = f.Close()
		return nil, errBusy
	}
	return f, nil
}

// read returns a file of at most limit bytes, or nothing if it is missing.
func read(side *os.Root, name string, version stamp, limit int64) ([]byte, error) {
	if !version.exists() {
		return nil, nil
	}
	if version.Size > limit {
		return nil, syscall.EFBIG
	}
	f, err := open(side, name, version)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, limit))
}

// replace writes a file as git does, through a lock file, provided that it is still the version old.
// The file gets the mode and time of like: git compares the index's time with those of the files in it.
func replace(side *os.Root, name string, old, like stamp, content io.Reader) (stamp, error) {
	if err := side.MkdirAll(path.Dir(name), 0o777); err != nil {
		return old, err
	}
	lock := name + ".lock"
	f, err := side.OpenFile(lock, os.O_WRONLY|os.O_CREATE|os.O_EXCL, like.Mode.Perm()|0o600)
	if errors.Is(err, fs.ErrExist) {
		return old, errBusy
	} else if err != nil {
		return old, err
	}
	_, err = io.Copy(f, content)
	err = errors.Join(err, side.Chtimes(lock, time.Time{}, time.Unix(0, like.Modified)))
	written := stampOf(f.Stat())
	if err = errors.Join(err, f.Close()); err == nil && stampOf(side.Lstat(name)) != old {
		err = errBusy
	}
	if err == nil {
		if info, err := side.Lstat(name); err == nil && info.IsDir() {
			_ = side.Remove(name) // Git can leave the empty directory of a branch a/b where the branch a belongs.
		}
		err = side.Rename(lock, name)
	}
	if err != nil {
		_ = side.Remove(lock)
		return old, err
	}
	return written, nil
}

func replaceText(side *os.Root, name string, old, like stamp, text []byte) (stamp, error) {
	return replace(side, name, old, like, bytes.NewReader(text))
}

// remove deletes a file and the directories that this leaves empty, since git takes an empty
// rebase-merge for a rebase in progress. Git needs refs and objects, even if they are empty.
func remove(side *os.Root, name string) {
	for side.Remove(name) == nil {
		if name = path.Dir(name); name == "." || path.Base(name) == "objects" || path.Base(name) == "refs" && path.Base(path.Dir(name)) != "logs" {
			return
		}
	}
}
