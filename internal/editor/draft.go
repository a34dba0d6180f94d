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

// A draft is a file's next content, complete, in a temporary file. Nothing is
// synced: like a shell's writes, it survives the runner's death but not the machine's.
type draft struct {
	path   string // "" once it has been renamed
	target string
	// note, in the directory notes, leads [Editor.Recover] to path. Either may be "".
	notes, note string
	// inPlace is set when a rename would lose something: the target's other
	// hard links or its owner, or when its directory cannot be written.
	inPlace bool
}

// replaceable describes the file at target, or returns nil if there is none. A
// rename ignores a file's own permissions, so they are checked here.
func replaceable(target string) (fs.FileInfo, error) {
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

// stage copies content to a draft for target. old describes the file that it
// will replace, if any. The caller discards the draft, committed or not.
func (e *Editor) stage(target string, old fs.FileInfo, content io.Reader) (*draft, error) {
	d := &draft{target: target, notes: e.notes}
	f, err := d.fill(content, old != nil)
	if err != nil {
		d.discard()
		return nil, err
	}
	if old != nil && !d.inPlace {
		d.inPlace = !impersonate(f, target, old)
	}
	if err := f.Close(); err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

// impersonate gives f the owner, mode and extended attributes of target, and
// reports whether f can then take its place.
func impersonate(f *os.File, target string, old fs.FileInfo) bool {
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
		// The system labels new files itself, and may refuse to be told how.
		if err != nil && !bytes.HasPrefix(name, []byte("security.")) && !bytes.HasPrefix(name, []byte("com.apple.")) {
			return false
		}
	}
	return true
}

// commit puts the draft in the target's place.
func (d *draft) commit() error {
	if d.inPlace {
		return d.overwrite()
	}
	if err := d.makeParents(); err != nil {
		return err
	}
	err := syscall.Rename(d.path, d.target)
	if errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EXDEV) {
		return d.overwrite() // the target is a mount point, as a bind-mounted file is
	}
	if err == nil {
		d.path = ""
	}
	return err
}

// commitNew is commit for a target that must not exist.
func (d *draft) commitNew() error {
	if err := d.makeParents(); err != nil {
		return err
	}
	err := os.Link(d.path, d.target)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// Some shared folders have no hard links.
	if _, err := os.Lstat(d.target); err == nil {
		return syscall.EEXIST
	}
	return d.commit()
}

func (d *draft) makeParents() error {
	if filepath.Dir(d.path) == filepath.Dir(d.target) {
		return nil
	}
	return os.MkdirAll(filepath.Dir(d.target), 0o777)
}

// overwrite copies the draft into the target's own inode. A reader may see it
// half done, but the file grows first, so a full disk leaves the old content.
func (d *draft) overwrite() (err error) {
	src, next, err := openRegular(d.path)
	if err != nil {
		return err
	}
	defer func() { _ = src.Close() }()
	dst, err := os.OpenFile(d.target, os.O_WRONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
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
