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
