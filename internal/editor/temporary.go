package editor

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const temporaryPrefix, temporarySuffix = ".sandgate-", ".tmp"

// Recover removes the temporary files of an Editor that was killed, by the notes
// that it kept in dir, and has e keep its own there. It comes before e's first use.
func (e *Editor) Recover(dir string) {
	e.notes = dir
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

// fill returns the temporary file, open, with all of content in it. Where the
// system allows, the file has no name until then.
func (d *draft) fill(content io.Reader, replacing bool) (*os.File, error) {
	mode := fs.FileMode(0o666)
	if replacing {
		mode = 0o600
	}
	dir := nearestDir(d.target)
	if f, err := openUnnamed(dir, mode); err == nil {
		if _, err := io.Copy(f, content); err != nil {
			return nil, errors.Join(err, f.Close())
		}
		if giveName(f, d.nameIn(dir)) == nil {
			return f, nil
		}
		defer func() { _ = f.Close() }()
		content = io.NewSectionReader(f, 0, 1<<62)
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	f, err := os.OpenFile(d.nameIn(dir), flags, mode)
	if replacing && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) {
		d.inPlace = true
		f, err = os.OpenFile(d.nameIn(os.TempDir()), flags, mode)
	}
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(f, content); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// nearestDir is target's nearest existing ancestor. A write that fails there
// leaves no new directories.
func nearestDir(target string) string {
	dir := filepath.Dir(target)
	for dir != "/" && errors.Is(syscall.Access(dir, 0), fs.ErrNotExist) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// nameIn chooses the draft's path, and notes it as a link of the same name to dir.
func (d *draft) nameIn(dir string) string {
	d.discard()
	name := temporaryPrefix + rand.Text() + temporarySuffix
	d.path = filepath.Join(dir, name)
	if d.notes != "" && os.Symlink(dir, filepath.Join(d.notes, name)) == nil {
		d.note = filepath.Join(d.notes, name)
	}
	return d.path
}

func (d *draft) discard() {
	for _, path := range []string{d.path, d.note} {
		if path != "" {
			_ = os.Remove(path)
		}
	}
	d.path, d.note = "", ""
}
