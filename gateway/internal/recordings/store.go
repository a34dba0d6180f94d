// Package recordings keeps the output of terminals as asciicast v2 files, with
// secrets masked and within a bound on the disk space that they take.
package recordings

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	// Dir is the directory of the recordings, within the state directory.
	Dir = "terminals"
	// MaxEach and MaxTotal are the gateway's bounds, in bytes, on one recording and on all.
	MaxEach  = 16 << 20
	MaxTotal = 512 << 20

	extension = ".cast"
	// fileOverhead is counted for each file. It covers the first and last lines, and bounds the number of files.
	fileOverhead = 16 << 10
)

// Path returns the file of the call with id, relative to the state directory.
func Path(id string) string { return Dir + "/" + id + extension }

// A Store is the recordings of one gateway. It is safe for concurrent use.
type Store struct {
	stateDir          string
	maxEach, maxTotal int64

	mu     sync.Mutex
	loaded bool
	// finished is in the order of their ends. total also counts those that are still written.
	finished []file
	total    int64
}

type file struct {
	path string
	size int64
}

// NewStore returns the store in stateDir. It touches no file before the first recording.
func NewStore(stateDir string, maxEach, maxTotal int64) *Store {
	return &Store{stateDir: stateDir, maxEach: maxEach, maxTotal: maxTotal}
}

// create makes the file of the call with id, which must be passed to finish.
func (s *Store) create(id string) (*os.File, error) {
	if err := s.load(); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(s.stateDir, Path(id)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil && !s.reserve(fileOverhead) {
		return nil, errors.Join(errors.New("the recordings of the open terminals take all the room: close one"), f.Close(), os.Remove(f.Name()))
	}
	return f, err
}

// load makes the directory if it is missing, and the first time counts what earlier gateways left there.
func (s *Store) load() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := filepath.Join(s.stateDir, Dir)
	if err := os.MkdirAll(dir, 0o700); err != nil || s.loaded {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var found []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), extension) {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range found {
		s.finished = append(s.finished, file{filepath.Join(dir, info.Name()), info.Size() + fileOverhead})
		s.total += info.Size() + fileOverhead
	}
	s.loaded = true
	return nil
}

// reserve makes room for size more bytes by deleting the oldest finished recordings, and reports whether it could.
func (s *Store) reserve(size int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.total+size > s.maxTotal {
		if len(s.finished) == 0 {
			return false
		}
		oldest := s.finished[0]
		if err := os.Remove(oldest.path); err == nil || errors.Is(err, fs.ErrNotExist) {
			s.total -= oldest.size
		}
		s.finished = s.finished[1:]
	}
	s.total += size
	return true
}

// finish closes f, for which reserved bytes were taken, and lets it be deleted.
func (s *Store) finish(f *os.File, reserved int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = append(s.finished, file{f.Name(), reserved + fileOverhead})
	return f.Close()
}
