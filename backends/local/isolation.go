package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/backends/local/internal/gitmirror"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/runner/confine"
	"github.com/sandgate/sandgate/internal/wire"
)

// Isolation says what a sandbox may access besides the system's toolchains. Its directories are absolute.
type Isolation struct {
	// ID names the directory that holds the sandbox's home and /tmp.
	ID                 string
	Workspace          string
	Writable, Readable []string
	// Path lists directories of programs, which are shown like those on the PATH.
	Path []string
	// Hidden lists paths that commands cannot see, even under a readable directory.
	Hidden      []string
	HostNetwork bool
	// Program is shown with what it needs. It is a name on the PATH, or a path that may be relative to Workspace.
	Program string
	// KeepHome keeps the sandbox's home even if no file in it has content.
	KeepHome bool
}

// NewIsolated returns a Backend whose shells tell the runner to isolate itself.
// The shells themselves are not isolated. It fails on a machine that has no
// means of isolation.
func NewIsolated(i Isolation) (*Backend, error) {
	if !canIsolate() {
		return nil, errors.New("this machine cannot isolate a local sandbox, which takes Linux with user namespaces or Landlock: " + wire.IsolationAdvice)
	}
	cache, err := os.UserCacheDir()
	if err == nil {
		cache, err = editor.Resolve(filepath.Join(cache, "sandgate"))
	}
	if err != nil {
		return nil, fmt.Errorf("there is no place for the sandbox's home: %w", err)
	}
	spec := wire.Isolation{
		Dir: filepath.Join(cache, "sandboxes", i.ID), HostNetwork: i.HostNetwork,
		Write: append([]string{i.Workspace}, i.Writable...), Read: i.Readable, Path: i.Path, Hide: append(slices.Clip(i.Hidden), cache),
	}
	if filepath.IsAbs(i.Program) {
		spec.Program = i.Program
	} else if strings.Contains(i.Program, "/") {
		spec.Program = i.Workspace + "/" + i.Program // Join would take .. without regard to symlinks.
	} else if i.Program != "" {
		spec.Program, _ = exec.LookPath(i.Program) // The runner reports one that is missing.
	}
	for _, path := range spec.Write {
		dir, _ := editor.Resolve(path)
		if rest, err := filepath.Rel(dir, cache); err == nil && filepath.IsLocal(rest) {
			return nil, fmt.Errorf("%s contains the gateway's cache (%s), where an agent could replace the runner: choose a directory below it, or set XDG_CACHE_HOME", path, cache)
		}
	}
	return &Backend{grace: closeGrace, isolation: &spec, keepHome: i.KeepHome}, nil
}

// openIsolated starts a shell whose variables tell the runner to isolate itself.
func (b *Backend) openIsolated(stderr io.Writer) (backends.Stream, error) {
	spec := *b.isolation
	if err := os.MkdirAll(spec.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the sandbox's own directory: %w", err)
	}
	mirror, err := gitmirror.Open(filepath.Join(spec.Dir, gitDirName), spec.Write)
	if err != nil {
		return nil, err
	}
	if mirror != nil {
		spec.Git = mirror.Mounts()
	}
	text, _ := json.Marshal(spec) // It holds only strings and booleans.
	// TMPDIR makes the upload put the runner where no sandbox can change it.
	shell, err := b.startShell(stderr, wire.IsolationVariable+"="+string(text), "TMPDIR="+spec.Dir)
	if mirror == nil {
		return shell, err
	} else if err != nil {
		return nil, errors.Join(err, mirror.Close())
	}
	return newGitStream(shell, mirror), nil
}

// MayShow reports whether an isolated sandbox's commands may be able to read
// path. It reports false for a backend that keeps nothing from them.
func (b *Backend) MayShow(path string) bool {
	return b.isolation != nil && confine.MayRead(*b.isolation, os.Getenv("PATH"), os.Getenv("HOME"), path)
}

// cleanUp removes a sandbox's /tmp, and its whole directory if nothing else is kept there.
func cleanUp(dir string, keepHome bool) error {
	if keepHome || hasData(filepath.Join(dir, wire.HomeDirName)) || hasData(filepath.Join(dir, gitDirName)) {
		dir = filepath.Join(dir, wire.TempDirName)
	}
	return os.RemoveAll(dir)
}

// hasData reports whether dir holds a file with content. Empty files, directories and symlinks do
// not count, since the runner creates those as mount points for the host's toolchains.
func hasData(dir string) (found bool) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if found = err != nil || info.Mode().IsRegular() && info.Size() > 0; found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
