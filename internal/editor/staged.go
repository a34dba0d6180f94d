package editor

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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

// commitWithMode is commit for a target that is to have mode.
func (s *stagedFile) commitWithMode(mode uint32) error {
	// The file that takes the content gets its mode first, so that a refusal changes
	// nothing. Its owner may read and write it until the content is in place.
	holder := s.path
	if s.inPlace {
		holder = s.target
	}
	var before syscall.Stat_t
	if err := syscall.Stat(holder, &before); err != nil {
		return err
	}
	if err := syscall.Chmod(holder, mode|0o600); err != nil {
		return err
	}
	if err := s.commit(); err != nil {
		_ = syscall.Chmod(holder, uint32(before.Mode&0o7777)) //nolint:unconvert // It is narrower on macOS.
		return err
	}
	return syscall.Chmod(s.target, mode)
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
