package runner

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/fault"
)

// checkDir returns an error, which names setting, if a command could not start in dir.
func checkDir(setting, dir string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.BadInput, "%s %s does not exist in the sandbox", setting, dir)
	case err == nil && !info.IsDir():
		return fault.New(fault.BadInput, "%s %s is not a directory", setting, dir)
	case err == nil:
		err = syscall.Access(dir, unix.X_OK)
	}
	if err != nil {
		return fault.New(fault.BadInput, "%s %s cannot be entered: %v", setting, dir, err)
	}
	return nil
}

// lookPath finds a program as a shell in dir would.
func lookPath(name, searchPath, dir string) (string, bool) {
	places := filepath.SplitList(searchPath)
	if strings.Contains(name, "/") {
		places = []string{""}
	}
	for _, place := range places {
		path := name
		if place != "" {
			path = place + "/" + name
		}
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && syscall.Access(path, unix.X_OK) == nil {
			return path, true
		}
	}
	return "", false
}

func ownedByUser(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// realPath resolves the symlinks in dir, as /proc shows it. On failure it returns dir unchanged.
func realPath(dir string) string {
	if target, err := filepath.EvalSymlinks(dir); err == nil && dir != "" {
		return target
	}
	return dir
}

// readHead returns up to limit bytes of a regular file, and "" for anything else. It never blocks.
func readHead(path string, limit int64) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(text)
}
