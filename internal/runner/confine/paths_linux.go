package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxLinks is the kernel's limit on the symlinks in one path.
const maxLinks = 40

// A symlink is a symbolic link whose Path has no other link in it.
type symlink struct{ Path, Target string }

// within reports whether path is dir or lies below it.
func within(dir, path string) bool { return dir == "/" || strings.HasPrefix(path+"/", dir+"/") }

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(dir, path) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// followLinks resolves an absolute path, which need not exist, and returns the
// symlinks on the way.
func followLinks(path string) (end string, links []symlink, err error) {
	end = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(end, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			end = next
			continue
		}
		if links = append(links, symlink{next, target}); len(links) > maxLinks {
			return path, nil, fmt.Errorf("%s: %w", path, syscall.ELOOP)
		}
		if filepath.IsAbs(target) {
			end = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return end, links, nil
}

// resolve follows the symlinks in each path. A path with a loop is returned unchanged.
func resolve(paths ...string) (ends []string) {
	for _, path := range paths {
		end, _, _ := followLinks(path)
		ends = append(ends, end)
	}
	return ends
}

// followTrustedLinks is followLinks, but refuses a symlink in a writable directory. A command could
// point that anywhere, and the next runner would grant access to the target.
func followTrustedLinks(path string, writable []string) (end string, links []symlink, err error) {
	end, links, err = followLinks(path)
	for _, l := range links {
		if withinAny(writable, l.Path) {
			return "", nil, fmt.Errorf("%s goes through the symlink %s, which commands can change: name its target", path, l.Path)
		}
	}
	return end, links, err
}

// mkdirIfMissing makes a directory at path, unless something is there.
func mkdirIfMissing(path string) error {
	if exists(path) {
		return nil
	}
	return os.MkdirAll(path, 0o700)
}
