// Package localfs answers the policy's questions about this machine's files.
package localfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Peek returns at most this many bytes of a file, or names in a directory.
const (
	maxBytes = 512
	maxNames = 8
)

// Files implements policy.Files.
type Files struct{}

// Missing reports whether it is certain that nothing is at path, not even a symbolic link.
func (Files) Missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Peek returns the start of a regular file, or the first names in a directory. It never waits on a pipe.
func (Files) Peek(path string) (text string, ok bool) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return "", false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if !info.IsDir() {
		start, err := io.ReadAll(io.LimitReader(file, maxBytes))
		return string(start), err == nil
	}
	names, err := file.Readdirnames(maxNames)
	if err != nil {
		return "", errors.Is(err, io.EOF)
	}
	return strings.Join(names, "\n") + "\n", true
}
