package editor

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A stagedFile is a temporary file that holds a target's complete new content. It is not synced:
// like a shell's writes, it survives a crash of the runner but not of the machine.
type stagedFile struct {
	path   string // "" once it has been renamed
	target string
	// journalEntry is a symlink in journalDir by which [Editor.Recover] finds path. Either may be "".
	journalDir, journalEntry string
	// inPlace is set when a rename would lose something: the target's other
	// hard links or its owner, or when its directory cannot be written.
	inPlace bool
}

// statWritable describes the file at target, or returns nil if there is none. A
// rename ignores a file's own permissions, so they are checked here.
func statWritable(target string) (fs.FileInfo, error) {
	info, err := os.Lstat(target)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := checkRegular(target, info.Mode()); err != nil {
		return nil, err
	}
	return info, unix.Access(target, unix.W_OK)
}

// stage copies content to a temporary file for target. old describes the file that it will replace,
// if any. The caller must call discard, whether or not it commits.
func (e *Editor) stage(target string, old fs.FileInfo, content io.Reader) (*stagedFile, error) {
	s := &stagedFile{target: target, journalDir: e.journalDir}
	f, err := s.writeTemp(content, old != nil)
	if err != nil {
		s.discard()
		return nil, err
	}
	if old != nil && !s.inPlace {
		s.inPlace = !copyMetadata(f, target, old)
	}
	if err := f.Close(); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

// copyMetadata gives f the owner, mode and extended attributes of target, and
// reports whether f can then take its place.
func copyMetadata(f *os.File, target string, old fs.FileInfo) bool {
	st, ok := old.Sys().(*syscall.Stat_t)
	if !ok || st.Nlink > 1 || f.Chown(int(st.Uid), int(st.Gid)) != nil {
		return false
	}
	// The mode goes last: a change of owner clears the setuid bit.
	return copyAttributes(f, target) && f.Chmod(old.Mode()) == nil
}

// copyAttributes copies extended attributes, which is where Linux keeps ACLs.
func copyAttributes(f *os.File, target string) bool {
	if size, err := unix.Listxattr(target, nil); err != nil || size == 0 {
		return true
	}
	const maxAttributeBytes = 64 << 10
	names, value := make([]byte, maxAttributeBytes), make([]byte, maxAttributeBytes)
	size, err := unix.Listxattr(target, names)
	if err != nil {
		return false
	}
	for name := range bytes.SplitSeq(bytes.TrimSuffix(names[:size], []byte{0}), []byte{0}) {
		n, err := unix.Getxattr(target, string(name), value)
		if err == nil {
			err = unix.Fsetxattr(int(f.Fd()), string(name), value[:n], 0)
		}
		// Security labels are set by the system, which may refuse to copy them.
		if err != nil && !bytes.HasPrefix(name, []byte("security.")) && !bytes.HasPrefix(name, []byte("com.apple.")) {
			return false
		}
	}
	return true
}

// commit replaces the target with the staged file.
func (s *stagedFile) commit() error {
	if s.inPlace {
		return s.overwrite()
	}
	if err := s.makeParents(); err != nil {
		return err
	}
	err := syscall.Rename(s.path, s.target)
	if errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EXDEV) {
		return s.overwrite() // the target is a mount point, as a bind-mounted file is
	}
	if err == nil {
		s.path = ""
	}
	return err
}

// commitNew is commit for a target that must not exist.
func (s *stagedFile) commitNew() error {
	if err := s.makeParents(); err != nil {
		return err
	}
	err := os.Link(s.path, s.target)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// Some shared folders have no hard links.
	if _, err := os.Lstat(s.target); err == nil {
		return syscall.EEXIST
	}
	return s.commit()
}

func (s *stagedFile) makeParents() error {
	if filepath.Dir(s.path) == filepath.Dir(s.target) {
		return nil
	}
	return os.MkdirAll(filepath.Dir(s.target), 0o777)
}

// overwrite copies the staged file into the target's own inode. A reader may see it half done. The
// target is extended first, so a full disk leaves the old content.
func (s *stagedFile) overwrite() (err error) {
	src, next, err := openRegular(s.path)
	if err != nil {
		return err
	}
	defer func() { _ = src.Close() }()
	dst, err := os.OpenFile(s.target, os.O_WRONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dst.Close()) }()
	old, err := dst.Stat()
	if err != nil {
		return err
	}
	copyRange := func(from, to int64) error {
		_, err := io.Copy(io.NewOffsetWriter(dst, from), io.NewSectionReader(src, from, to-from))
		return err
	}
	shared := min(old.Size(), next.Size())
	if err := copyRange(shared, next.Size()); err != nil {
		return errors.Join(err, dst.Truncate(old.Size()))
	}
	if err := copyRange(0, shared); err != nil {
		return err
	}
	return dst.Truncate(next.Size())
}

const temporaryPrefix, temporarySuffix = ".sandgate-", ".tmp"

// Recover removes the temporary files that a killed Editor recorded in dir, and makes e record its
// own there. Call it before e's first use.
func (e *Editor) Recover(dir string) {
	e.journalDir = dir
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, temporaryPrefix) || !strings.HasSuffix(name, temporarySuffix) {
			continue
		}
		note := filepath.Join(dir, name)
		if place, err := os.Readlink(note); err == nil {
			_ = os.Remove(filepath.Join(place, name))
			_ = os.Remove(note)
		}
	}
}

// writeTemp returns the temporary file, open, with all of content in it. Where the
// system allows, the file has no name until then.
func (s *stagedFile) writeTemp(content io.Reader, replacing bool) (*os.File, error) {
	mode := fs.FileMode(0o666)
	if replacing {
		mode = 0o600
	}
	dir := nearestDir(s.target)
	if f, err := openUnnamed(dir, mode); err == nil {
		if _, err := io.Copy(f, content); err != nil {
			return nil, errors.Join(err, f.Close())
		}
		if linkUnnamed(f, s.choosePath(dir)) == nil {
			return f, nil
		}
		defer func() { _ = f.Close() }()
		content = io.NewSectionReader(f, 0, 1<<62)
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	f, err := os.OpenFile(s.choosePath(dir), flags, mode)
	if replacing && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) {
		s.inPlace = true
		f, err = os.OpenFile(s.choosePath(os.TempDir()), flags, mode)
	}
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(f, content); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// nearestDir returns target's nearest existing ancestor. Staging there means that a failed write
// leaves no new directories.
func nearestDir(target string) string {
	dir := filepath.Dir(target)
	for dir != "/" && errors.Is(syscall.Access(dir, 0), fs.ErrNotExist) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// choosePath picks a temporary path in dir, and records it in the journal as a symlink to dir.
func (s *stagedFile) choosePath(dir string) string {
	s.discard()
	name := temporaryPrefix + rand.Text() + temporarySuffix
	s.path = filepath.Join(dir, name)
	if s.journalDir != "" && os.Symlink(dir, filepath.Join(s.journalDir, name)) == nil {
		s.journalEntry = filepath.Join(s.journalDir, name)
	}
	return s.path
}

func (s *stagedFile) discard() {
	for _, path := range []string{s.path, s.journalEntry} {
		if path != "" {
			_ = os.Remove(path)
		}
	}
	s.path, s.journalEntry = "", ""
}
