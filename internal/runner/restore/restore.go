// Package restore carries out the steps that put a directory back as a checkpoint has it. It follows no
// link, and replaces each file in one step, so a restore that breaks off can simply be run again.
package restore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// A tree is a directory that is being restored.
type tree struct {
	steps *cbor.Decoder
	// step is the last that was read, and broken the reason that no more can be.
	step   wire.RestoreStep
	broken error
	// open holds the root, and the directories from there to the last step.
	open []*dir
	// failures counts the steps that failed.
	failures     int
	firstFailure string
}

// Apply carries out the [wire.RestoreStep] values in steps below root. It stops if proceed, which it
// calls before each, fails.
func Apply(root string, steps io.Reader, proceed func() error) error {
	top, err := openRoot(root)
	if err != nil {
		return fault.New(fault.Conflict, "cannot restore %s: %s", root, cause(err))
	}
	t := &tree{steps: wire.Decoding.NewDecoder(steps), open: []*dir{top}}
	for t.next() {
		if t.broken = proceed(); t.broken != nil {
			break
		}
		name := t.step.Path
		t.note(path.Join(root, name), t.apply(t.step))
		for t.step.More && t.next() { //nolint:revive // This skips the content of a file that failed.
		}
	}
	t.closeFrom(0)
	switch {
	case !errors.Is(t.broken, io.EOF):
		return t.broken
	case t.failures > 1:
		return fault.New(fault.Conflict, "cannot restore %s (and %d more)", t.firstFailure, t.failures-1)
	case t.failures == 1:
		return fault.New(fault.Conflict, "cannot restore %s", t.firstFailure)
	}
	return nil
}

// openRoot creates the root if a command has removed it.
func openRoot(root string) (*dir, error) {
	existing := root
	for _, err := os.Lstat(existing); errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing); _, err = os.Lstat(existing) {
		existing = filepath.Dir(existing)
	}
	if target, err := filepath.EvalSymlinks(existing); err != nil || target != existing {
		return nil, errNotDir
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return nil, err
	}
	return parent{os.Lstat, os.Chmod, os.OpenRoot}.openDir(root)
}

func (t *tree) next() bool {
	if t.broken == nil {
		t.step = wire.RestoreStep{Data: t.step.Data[:0]}
		t.broken = t.steps.Decode(&t.step)
	}
	return t.broken == nil
}

func (t *tree) note(name string, err error) {
	if err == nil {
		return
	}
	if t.failures++; t.failures == 1 {
		t.firstFailure = fmt.Sprintf("%q: %s", name, cause(err))
	}
}

// cause words an error without the name of a temporary file.
func cause(err error) string {
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok:
		return err.Error()
	case errno == syscall.ENOSPC || errno == syscall.EDQUOT:
		return "the sandbox's disk is full"
	}
	return errno.Error()
}

func (t *tree) apply(step wire.RestoreStep) error {
	if !filepath.IsLocal(step.Path) || path.Clean(step.Path) != step.Path {
		return errors.New("it is not a path below the directory")
	}
	d, err := t.enter(path.Dir(step.Path))
	if step.Action == wire.RestoreRemove && errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	name := path.Base(step.Path)
	switch step.Action {
	case wire.RestoreRemove:
		return d.remove(name)
	case wire.RestoreDir:
		if err := d.Mkdir(name, ownerAccess); err == nil {
			d.adopt(name, "")
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if d, err = t.enter(step.Path); err == nil {
			d.final = step.Mode & modeBits
		}
		return err
	case wire.RestoreMode:
		if info, err := d.Lstat(name); err != nil || !info.Mode().IsRegular() {
			return errors.New("it is no longer a file")
		}
		return d.Chmod(name, step.Mode&modeBits)
	case wire.RestoreLink:
		return d.replace(name, func(temp string) error {
			err := d.Symlink(string(step.Data), temp)
			d.adopt(temp, name)
			return err
		})
	case wire.RestoreFile:
		return d.replace(name, func(temp string) error { return t.write(d, temp, step) })
	}
	return errors.New("the runner does not know this kind of step")
}

func (d *dir) remove(name string) error {
	err := d.Remove(name)
	// fs.ErrExist matches a directory that is not empty. A mount point is busy.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.EBUSY) {
		return nil
	}
	return err
}

// replace has create make an entry under another name, and moves it into place.
func (d *dir) replace(name string, create func(temp string) error) error {
	temp := ".sandgate-" + rand.Text() + ".lock" // Git takes no such file for a ref.
	err := create(temp)
	if err == nil {
		err = d.Rename(temp, name)
	}
	if err != nil {
		_ = d.Remove(temp)
	}
	return err
}

// write creates the file that step begins, under the name temp.
func (t *tree) write(d *dir, temp string, step wire.RestoreStep) error {
	file, err := d.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for _, err = file.Write(t.step.Data); err == nil && t.step.More; _, err = file.Write(t.step.Data) {
		if !t.next() {
			t.broken = fmt.Errorf("the content of %q broke off: %v", step.Path, t.broken) //nolint:errorlint // It must not match io.EOF.
			return errors.Join(t.broken, file.Close())
		}
	}
	if err == nil {
		d.adopt(temp, path.Base(step.Path)) // A change of owner would clear the setuid bit.
		err = file.Chmod(step.Mode & modeBits)
	}
	if err = errors.Join(err, file.Close()); err == nil && step.Modified != 0 {
		err = d.Chtimes(temp, time.Time{}, time.Unix(0, step.Modified))
	}
	return err
}
