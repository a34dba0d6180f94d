// Package gitmirror gives a local sandbox its own copy of the workspace's git directory, so that the
// user's git runs nothing that a command leaves there.
//
// The sandbox sees the copy in place of the real directory, with only the objects shared.
// Whatever the user changes is copied in. Of what the sandbox changes, only the data that rules.go and
// config.go list is copied out. Mounts over single files of the real directory would not do: such a
// mount is gone once the user's git replaces the file, and cannot cover a file that does not exist yet.
package gitmirror

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/sandgate/sandgate/internal/wire"
)

// A Mirror keeps the copy and the real directory in step. It is safe for concurrent use.
type Mirror struct {
	*repository
	// dir holds the copy, the state and scratch files. The sandbox sees only the copy.
	dir string

	mu            sync.Mutex // guards all that follows
	host, sandbox *os.Root
	changes       *watcher
	state         state
	closed        bool
	// listings holds the gitlinks of the user's indexes, by git directory.
	listings map[string]listing
	// checkedOut tells which submodules had a .git at the start. gitFiles lists those files that are mounted read-only.
	checkedOut map[submodule]bool
	gitFiles   []string
}

// stateVersion is the version of the stored format.
const stateVersion = 1

// state is what was known after the last pass. It is stored, so that a gateway that was killed can catch up.
type state struct {
	Version int
	// Shared lists the directories that the sandbox mounts, and that are therefore not copied.
	Shared []string
	Files  map[string]record
}

// A record describes both sides of a file when they were last in step.
type record struct {
	Host, Sandbox stamp
	// HostText and SandboxText are kept for configuration files, which are merged key by key.
	HostText, SandboxText []byte `json:",omitempty"`
}

// Open makes or updates the copy, below dir. writable lists what the sandbox may write to, starting
// with its workspace. Open returns nil if the workspace is in no repository.
func Open(dir string, writable []string) (*Mirror, error) {
	r := findRepository(writable[0], writable)
	if r == nil {
		return nil, nil //nolint:nilnil // A workspace needs no repository.
	}
	m := &Mirror{repository: r, dir: filepath.Join(dir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(r.common+"\x00"+r.workspace))))}
	err := os.MkdirAll(m.copyDir(), 0o700)
	if err == nil {
		m.host, err = os.OpenRoot(r.common)
	}
	if err == nil {
		m.sandbox, err = os.OpenRoot(m.copyDir())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot copy the git directory %s: %w", r.common, err)
	}
	m.changes, m.listings = newWatcher(), map[string]listing{}
	err = m.withState(func() error {
		if len(m.state.Files) > 0 {
			_ = m.pass() // What the last sandbox left must be out before a mount hides it.
		}
		m.state.Shared = m.sharedDirs()
		m.findSubmodules()
		_ = m.pass() // The first Sync tries again, and reports what fails.
		return nil
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot copy the git directory %s: %w", r.common, err), m.Close())
	}
	return m, nil
}

func (m *Mirror) copyDir() string { return filepath.Join(m.dir, "copy") }

// Mounts tells the runner what to mount.
func (m *Mirror) Mounts() *wire.GitMounts {
	m.mu.Lock()
	defer m.mu.Unlock()
	mounts := &wire.GitMounts{Dir: m.common, Copy: m.copyDir(), Shared: m.state.Shared, Workspace: m.workspace, SubmoduleFiles: m.gitFiles}
	if file := filepath.Join(m.top, ".git"); file != m.common {
		mounts.GitFile = file
	}
	return mounts
}

// Sync copies what has changed on either side. If nothing has, it costs one system call.
func (m *Mirror) Sync() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed || !m.changes.take() {
		return nil
	}
	return m.withState(m.pass)
}

// Close copies the last changes. The copy stays for the next sandbox.
func (m *Mirror) Close() error {
	err := m.Sync()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.closed = true
		m.changes.close()
		_, _ = m.host.Close(), m.sandbox.Close()
	}
	return err
}

// withState loads the state, runs f and stores the state. It holds a lock on the directory, since a
// runner that is ending and one that is starting each have a Mirror.
func (m *Mirror) withState(f func() error) error {
	lock, err := os.Open(m.dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	file := filepath.Join(m.dir, "state.json")
	before, _ := os.ReadFile(file)
	m.state = state{Files: map[string]record{}}
	if json.Unmarshal(before, &m.state) != nil || m.state.Version != stateVersion {
		m.state = state{Version: stateVersion, Files: map[string]record{}} // With no state, the user's side wins.
	}
	failure := f()
	after, err := json.Marshal(m.state)
	if err == nil && string(after) != string(before) {
		if err = os.WriteFile(file+".new", after, 0o600); err == nil {
			err = os.Rename(file+".new", file)
		}
	}
	return errors.Join(failure, err)
}

// scratch writes a file for git to work on. Git never opens one in the copy, where a command could put a symlink.
func (m *Mirror) scratch(text []byte) (string, error) {
	file := filepath.Join(m.dir, "scratch")
	_ = os.Remove(file + ".lock")
	return file, os.WriteFile(file, text, 0o600)
}
