package runnerbin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The cache has an entry, a directory, for each version of the source.
// Its modification time is that of its last use.
const (
	keptEntries = 4         // the most recently used stay for ever
	keptFor     = time.Hour // the others, this long: a build may be under way
)

// cached returns the path of the platform's runner, which it builds if the
// cache lacks it.
func (s *Store) cached(ctx context.Context, platform string) (string, error) {
	entry, err := s.entry()
	if err != nil {
		return "", err
	}
	path := filepath.Join(entry, platform)
	if isBuilt(path) {
		return path, nil
	}

	lock, err := lockFile(path + ".lock")
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if isBuilt(path) { // by the process that held the lock
		return path, nil
	}
	if err := s.build(ctx, platform, path); err != nil {
		return "", err
	}
	if err := prune(filepath.Dir(entry)); err != nil {
		s.log.Warn("cannot remove old runners from the cache", "error", err)
	}
	return path, nil
}

// entry returns the directory for this version of the source, and marks it used.
func (s *Store) entry() (string, error) {
	sum, err := s.digest()
	if err != nil {
		return "", err
	}
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no cache directory: %w", err)
	}
	entry := filepath.Join(root, "sandgate", "runners", sum)
	if err := os.MkdirAll(entry, 0o700); err != nil {
		return "", fmt.Errorf("the cache directory must be writable: %w", err)
	}
	_ = os.Chtimes(entry, time.Time{}, time.Now()) // A read-only cache still serves what it has.
	return entry, nil
}

func isBuilt(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// lockFile waits for a lock that lasts until the file is closed.
func lockFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("the cache directory must be writable: %w", err)
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return file, nil
}

func prune(cache string) error {
	listing, err := os.ReadDir(cache)
	if err != nil {
		return err
	}
	var entries []fs.FileInfo
	for _, item := range listing {
		if info, err := item.Info(); err == nil { // else another process has pruned it
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, entry := range entries {
		if i >= keptEntries && time.Since(entry.ModTime()) > keptFor {
			err = errors.Join(err, os.RemoveAll(filepath.Join(cache, entry.Name())))
		}
	}
	return err
}

// digest identifies a version of the source, whatever its tests are.
func digest(source fs.FS) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		data, err := fs.ReadFile(source, path)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(hash, "%q %x\n", path, sha256.Sum256(data))
		return err
	})
	return fmt.Sprintf("%.12x", hash.Sum(nil)), err
}
