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

// A link is a symlink whose Path has no other symlink in it.
type link struct{ Path, Target string }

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

// trace resolves an absolute path, which need not exist, and returns the
// symlinks on the way.
func trace(path string) (end string, links []link, err error) {
	end = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(end, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			end = next
			continue
		}
		if links = append(links, link{next, target}); len(links) > maxLinks {
			return path, nil, fmt.Errorf("%s: %w", path, syscall.ELOOP)
		}
		if filepath.IsAbs(target) {
			end = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return end, links, nil
}

// resolve leaves a path that loops as it is.
func resolve(paths ...string) (ends []string) {
	for _, path := range paths {
		end, _, _ := trace(path)
		ends = append(ends, end)
	}
	return ends
}

// traceSafely refuses a symlink in a writable directory. A command could point
// it anywhere, and the next runner would grant that place.
func traceSafely(path string, writable []string) (end string, links []link, err error) {
	end, links, err = trace(path)
	for _, l := range links {
		if withinAny(writable, l.Path) {
			return "", nil, fmt.Errorf("%s goes through the symlink %s, which commands can change: name its target", path, l.Path)
		}
	}
	return end, links, err
}

// ensure makes a directory at path, unless something is there.
func ensure(path string) error {
	if exists(path) {
		return nil
	}
	return os.MkdirAll(path, 0o700)
}
