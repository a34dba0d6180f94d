package restore

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

const (
	ownerAccess = 0o700
	modeBits    = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
)

var errNotDir = errors.New("a link or a file is in the place of a directory on the way to it")

// A dir is an open directory. Its owner may write to it until it is closed, whatever its mode.
type dir struct {
	*os.Root
	name string
	info fs.FileInfo
	// mode is what the directory has now, and final what it gets when it is closed.
	mode, final fs.FileMode
}

// A parent is what a directory is opened through.
type parent struct {
	lstat func(string) (fs.FileInfo, error)
	chmod func(string, fs.FileMode) error
	open  func(string) (*os.Root, error)
}

// openDir opens a directory, and never a link to one.
func (p parent) openDir(name string) (*dir, error) {
	info, err := p.lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, errNotDir
	}
	d := &dir{name: name, info: info, mode: info.Mode() & modeBits, final: info.Mode() & modeBits}
	// Another user's directory cannot be changed, and may be writable as it is.
	if d.mode&ownerAccess != ownerAccess && p.chmod(name, d.mode|ownerAccess) == nil {
		d.mode |= ownerAccess
	}
	if d.Root, err = p.open(name); err != nil {
		return nil, err
	}
	if opened, err := d.Stat("."); err != nil || !os.SameFile(info, opened) {
		return nil, errors.Join(errNotDir, d.Close())
	}
	return d, nil
}

func (d *dir) close() error {
	defer func() { _ = d.Close() }()
	if d.mode == d.final {
		return nil
	}
	file, err := d.Open(".")
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Chmod(d.final)
}

// enter returns the directory at a path. It keeps those that lead to it open, since the next step is usually nearby.
func (t *tree) enter(path string) (*dir, error) {
	var names []string
	if path != "." {
		names = strings.Split(path, "/")
	}
	shared := 0
	for shared < len(names) && shared+1 < len(t.open) && t.open[shared+1].name == names[shared] {
		shared++
	}
	t.closeFrom(shared + 1)
	for _, name := range names[shared:] {
		last := t.open[len(t.open)-1]
		next, err := parent{last.Lstat, last.Chmod, last.OpenRoot}.openDir(name)
		if err != nil {
			return nil, err
		}
		t.open = append(t.open, next)
	}
	return t.open[len(t.open)-1], nil
}

// closeFrom closes the open directories at a depth and below.
func (t *tree) closeFrom(depth int) {
	for len(t.open) > depth {
		last := t.open[len(t.open)-1]
		t.open = t.open[:len(t.open)-1]
		t.note(last.Name(), last.close())
	}
}

// adopt gives a new entry the owner of the one that it replaces, or else of its directory. Only root can,
// as in a container that has the user's directory mounted.
func (d *dir) adopt(name, replaces string) {
	if os.Geteuid() != 0 {
		return
	}
	like := d.info
	if replaces != "" {
		if old, err := d.Lstat(replaces); err == nil {
			like = old
		}
	}
	if owner, ok := like.Sys().(*syscall.Stat_t); ok && (owner.Uid != 0 || owner.Gid != 0) {
		_ = d.Lchown(name, int(owner.Uid), int(owner.Gid)) // The owner may have no id in this namespace.
	}
}
