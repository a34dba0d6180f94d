package editor

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
)

// A ChangeKind is what a [Change] does. Its value is the operation's name in the record.
type ChangeKind string

// The kinds of change.
const (
	WriteFile     ChangeKind = "write"
	MakeDir       ChangeKind = "mkdir"
	MakeSymlink   ChangeKind = "symlink"
	MakeHardLink  ChangeKind = "link"
	Rename        ChangeKind = "rename"
	SetAttributes ChangeKind = "attributes"
)

// A Change is one step of a file copy.
type Change struct {
	Kind ChangeKind
	// Path is what is made or changed.
	Path string
	// From is the text of a symlink, or the existing name for a hard link or a rename.
	From string
	// Replace lets a link or a rename take the place of a file, a write take
	// the place of a symlink, and MakeDir accept a directory that exists.
	Replace bool
	// Mode, as chmod(2) takes it, and Times are for WriteFile and SetAttributes. Nil changes nothing.
	Mode  *uint32
	Times *Times
	// NewMode is the mode of a file or directory that did not exist, if Mode is nil.
	NewMode *uint32
}

// Times are in seconds since 1970.
type Times struct{ Accessed, Modified int64 }

// MovesOrLinks reports whether c.From is a file that gets a new name.
func (c Change) MovesOrLinks() bool { return c.Kind == Rename || c.Kind == MakeHardLink }

// Apply makes a change. Its paths must have their symlinks resolved, so that they are the ones that were judged.
// Only WriteFile reads content, and it changes nothing if that fails.
func (e *Editor) Apply(c Change, content io.Reader) error {
	if err := e.checkResolved(c.Path); err != nil {
		return err
	}
	if c.MovesOrLinks() {
		if err := e.checkResolved(c.From); err != nil {
			return err
		}
	}
	switch c.Kind {
	case WriteFile:
		return fileError("write", c.Path, e.replaceFile(c, content))
	case MakeDir:
		return fileError("make", c.Path, makeDir(c))
	case MakeSymlink, MakeHardLink:
		return fileError("make", c.Path, e.makeLink(c))
	case Rename:
		return fileError("rename", c.From+" to "+c.Path, e.rename(c))
	case SetAttributes:
		return fileError("change", c.Path, setAttributes(c))
	}
	return badInput("there is no change called %q", c.Kind)
}

func (e *Editor) checkResolved(path string) error {
	dir, err := Resolve(filepath.Dir(path))
	if err != nil {
		return err
	}
	if filepath.Join(dir, filepath.Base(path)) != path {
		return fault.New(fault.Conflict, "cannot change %s: a directory on its path has just become a symlink; try again", path)
	}
	return e.CheckRoots(path, path)
}

// replaceFile differs from Put for a file with several hard links: only this name gets
// the new content, since no rule has been asked about the others.
func (e *Editor) replaceFile(c Change, content io.Reader) error {
	var old fs.FileInfo
	if _, err := os.Readlink(c.Path); err != nil || !c.Replace {
		if old, err = statWritable(c.Path); err != nil {
			return err
		}
	}
	if c.Mode == nil && old == nil {
		c.Mode = c.NewMode
	}
	if old != nil && hasOtherNames(old) {
		if c.Mode == nil {
			c.Mode = new(uint32(old.Mode().Perm()))
		}
		old = nil
	}
	staged, err := e.stage(c.Path, old, content)
	if err != nil {
		return err
	}
	defer staged.discard()
	defer e.lockPath(c.Path)()
	if err := e.checkResolved(c.Path); err != nil { // An upload can take long.
		return err
	}
	if c.Mode != nil {
		err = staged.commitWithMode(*c.Mode)
	} else {
		err = staged.commit()
	}
	if err != nil {
		return err
	}
	return c.Times.set(c.Path)
}

func hasOtherNames(info fs.FileInfo) bool {
	return !info.IsDir() && info.Sys().(*syscall.Stat_t).Nlink > 1
}

func (t *Times) set(path string) error {
	if t == nil {
		return nil
	}
	return os.Chtimes(path, time.Unix(t.Accessed, 0), time.Unix(t.Modified, 0))
}

func makeDir(c Change) error {
	mode := fs.ModePerm
	if c.NewMode != nil {
		mode &= fs.FileMode(*c.NewMode)
	}
	if c.Replace {
		return os.MkdirAll(c.Path, mode)
	}
	return os.Mkdir(c.Path, mode)
}

func (e *Editor) makeLink(c Change) error {
	link := os.Symlink
	if c.Kind == MakeHardLink {
		link = os.Link
		// On macOS, link(2) follows a symlink, to a file that has not been judged.
		if info, err := os.Lstat(c.From); err != nil {
			return fileError("link to", c.From, err)
		} else if err := checkRegular(c.From, info.Mode()); err != nil {
			return err
		}
	}
	if !c.Replace {
		return link(c.From, c.Path)
	}
	staged := &stagedFile{target: c.Path, journalDir: e.journalDir}
	defer staged.discard()
	if err := link(c.From, staged.choosePath(nearestDir(c.Path))); err != nil {
		return err
	}
	if err := staged.makeParents(); err != nil {
		return err
	}
	return syscall.Rename(staged.path, c.Path)
}

func (e *Editor) rename(c Change) error {
	if slices.Contains(e.roots, c.From) || slices.Contains(e.roots, c.Path) {
		return fault.New(fault.Forbidden, "cannot rename %s to %s: only what is inside a `writable` or working directory can be renamed", c.From, c.Path)
	}
	if _, err := os.Lstat(c.Path); err == nil && !c.Replace {
		return syscall.EEXIST
	}
	err := syscall.Rename(c.From, c.Path)
	if errors.Is(err, syscall.EXDEV) {
		return badInput("cannot rename %s to %s: they are on different file systems; copy it instead", c.From, c.Path)
	}
	return err
}

func setAttributes(c Change) error {
	info, err := os.Lstat(c.Path)
	switch {
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		return syscall.ELOOP
	case hasOtherNames(info):
		return fault.New(fault.Forbidden, "cannot change %s: it has other hard links, which the path rules cannot see; use chmod or touch", c.Path)
	case c.Mode != nil:
		if err := syscall.Chmod(c.Path, *c.Mode); err != nil {
			return err
		}
	}
	return c.Times.set(c.Path)
}
