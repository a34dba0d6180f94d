package editor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sandgate/sandgate/internal/fault"
)

// Linux's own limits.
const (
	maxPathBytes = 4095
	maxLinks     = 40
)

func checkPath(path string) error {
	switch {
	case path == "":
		return badInput("path is required")
	case len(path) > maxPathBytes:
		return badInput("path has %d bytes, over the limit of %d", len(path), maxPathBytes)
	case strings.Contains(path, "\x00"):
		return badInput("path %q holds a NUL byte", path)
	case !filepath.IsAbs(path):
		return badInput("path %q is not absolute: start it with /", path)
	}
	return nil
}

// Resolve returns the place that a write to the absolute path would reach. It
// follows every symlink, dangling ones too, and keeps the parts that do not exist yet.
func Resolve(path string) (string, error) {
	if err := checkPath(path); err != nil {
		return "", err
	}
	resolved, rest, links := "/", path, 0
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		// resolved holds no links, so Join is right about "..".
		next := filepath.Join(resolved, name)
		if next == resolved {
			continue
		}
		link, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist):
			resolved = next
			continue
		case err != nil:
			return "", fileError("reach", path, err)
		case links == maxLinks:
			return "", fileError("reach", path, syscall.ELOOP)
		case filepath.IsAbs(link):
			resolved = "/"
		}
		links++
		rest = link + "/" + rest
	}
	return resolved, nil
}

// writeTarget resolves the path of a file that is about to be written.
func (e *Editor) writeTarget(path string) (string, error) {
	target, err := Resolve(path)
	if err != nil {
		return "", err
	}
	if err := e.CheckRoots(path, target); err != nil {
		return "", err
	}
	if _, name := filepath.Split(path); name == "" || name == "." || name == ".." {
		return "", badInput("path %s names a directory: give the path of a file", path)
	}
	return target, nil
}

// CheckRoots reports whether target, which is path resolved, is under a root.
func (e *Editor) CheckRoots(path, target string) error {
	for _, root := range e.roots {
		if target == root || strings.HasPrefix(target, strings.TrimSuffix(root, "/")+"/") {
			return nil
		}
	}
	if target != path {
		path += " (which leads to " + target + ")"
	}
	return fault.New(fault.Forbidden, "cannot write %s: it is outside the writable directories (%s). "+
		"Write there, or ask the operator to add its directory to the sandbox's `editor_writable` setting. "+
		"Where commands are confined too, as in an isolated local sandbox, the setting is `writable`", path, strings.Join(e.roots, ", "))
}
