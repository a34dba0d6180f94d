package runner

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/libp2p/go-yamux/v5"

	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
)

// markerVariable is inherited by all that a command starts. Its value is
// SANDBOX-ID.RUNNER.COMMAND.
const markerVariable = "SANDGATE_CALL"

// A site is the sandbox as commands find it. It does not change once made.
type site struct {
	setup wire.Setup
	info  wire.Info
	// dir holds TMPDIR and the runner's own files. It is empty if no directory is writable.
	dir string
	env environment
	// shell is the path of the program that runs scripts, and shellArgs its argv before -c.
	shell     string
	shellArgs []string
	// marker begins the markers of this runner's commands.
	marker string
	editor *editor.Editor
	// tunnel is nil, and forges empty, where there is nothing to reach.
	tunnel *tunnel
	forges []forge
}

func newSite(setup wire.Setup, children *proc.Children, session *yamux.Session) (*site, error) {
	if setup.Version != wire.Version {
		return nil, fault.New(fault.Unreachable, "the runner at runner_path speaks version %d and the gateway version %d: mount the runner of this release", wire.Version, setup.Version)
	}
	if err := checkDir("working_dir", setup.WorkingDir); err != nil {
		return nil, fault.New(fault.Unreachable, "%v", err)
	}
	s := &site{
		setup: setup, marker: setup.ID + "." + rand.Text()[:8] + ".",
		info: wire.Info{WorkingDir: setup.WorkingDir, Platform: runtime.GOOS + "/" + runtime.GOARCH},
	}
	s.identify()
	if reused := s.makeDir(); reused {
		// An earlier runner lost its link, and may not know it yet.
		proc.End(func(p proc.Process) bool { return strings.HasPrefix(p.Getenv(markerVariable), setup.ID+".") })
	}
	if err := s.confine(); err != nil {
		s.removeDir()
		return nil, err
	}
	s.makeEnvironment(children, session)
	if err := s.findShell(); err != nil {
		s.removeDir()
		return nil, err
	}
	s.editor = editor.New(s.writable())
	s.editor.Recover(s.dir)
	return s, nil
}

func (s *site) identify() {
	s.info.UID, s.info.GID = os.Geteuid(), os.Getegid()
	if account, err := user.LookupId(strconv.Itoa(s.info.UID)); err == nil {
		s.info.User = account.Username
	}
	if group, err := user.LookupGroupId(strconv.Itoa(s.info.GID)); err == nil {
		s.info.Group = group.Name
	}
}

func (s *site) warn(format string, args ...any) {
	s.info.Warnings = append(s.info.Warnings, fmt.Sprintf(format, args...))
}

// writable lists the directories under which files may be written.
func (s *site) writable() []string {
	roots := append([]string{s.setup.WorkingDir, "/tmp"}, s.setup.Writable...)
	if s.info.TempDir != "" {
		roots = append(roots, s.info.TempDir)
	}
	return roots
}

// checkDir explains why a command could not start in dir.
func checkDir(setting, dir string) error {
	const search = 1
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.BadInput, "%s %s does not exist in the sandbox", setting, dir)
	case err == nil && !info.IsDir():
		return fault.New(fault.BadInput, "%s %s is not a directory", setting, dir)
	case err == nil:
		err = syscall.Access(dir, search)
	}
	if err != nil {
		return fault.New(fault.BadInput, "%s %s cannot be entered: %v", setting, dir, err)
	}
	return nil
}

// makeDir prefers a name that the next runner will find, so that temporary
// files outlast a lost link.
func (s *site) makeDir() (reused bool) {
	for _, parent := range []string{os.Getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm", os.Getenv("HOME")} {
		parent, err := filepath.EvalSymlinks(parent)
		if err != nil || !filepath.IsAbs(parent) || strings.HasPrefix(parent+"/", s.setup.WorkingDir+"/") {
			continue
		}
		dir := filepath.Join(parent, "sandgate-"+s.setup.ID)
		if reused = isPrivate(dir); !reused && os.Mkdir(dir, 0o700) != nil {
			if dir, err = os.MkdirTemp(parent, "sandgate-"); err != nil {
				continue
			}
		}
		if tmp := filepath.Join(dir, "tmp"); os.MkdirAll(tmp, 0o700) == nil {
			s.dir, s.info.TempDir = dir, tmp
			return reused
		}
	}
	s.warn("no directory outside the workspace is writable, so commands have no private TMPDIR and git has no defaults: mount a tmpfs at /tmp")
	return false
}

func isPrivate(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && info.Mode().Perm() == 0o700 && isOwn(info)
}

func isOwn(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// restoreDir makes the runner's directory again if a command or a cleaner has removed it.
func (s *site) restoreDir() {
	if s.dir == "" || syscall.Access(s.info.TempDir, 0) == nil {
		return
	}
	if os.Mkdir(s.dir, 0o700) != nil && !isPrivate(s.dir) {
		return
	}
	_ = os.Mkdir(s.info.TempDir, 0o700)
	_ = os.Mkdir(s.spareHome(), 0o700)
	_ = s.writeGitConfig()
	_ = s.writeGHConfig()
}

func (s *site) removeDir() {
	if s.dir == "" || os.RemoveAll(s.dir) == nil {
		return
	}
	// Go's module cache, for one, is read-only.
	_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(s.dir)
}

func (s *site) findShell() error {
	choices := [][]string{{"bash"}, {"/bin/bash"}, {"sh"}, {"/bin/sh"}}
	if len(s.setup.Shell) > 0 {
		choices = [][]string{s.setup.Shell}
	}
	for _, argv := range choices {
		if path, ok := lookPath(argv[0], s.env["PATH"], "/"); ok {
			s.shell, s.shellArgs, s.info.Shell = path, slices.Clip(argv), filepath.Base(path)
			return nil
		}
	}
	return fault.New(fault.Unreachable, "the shell %s is not in the sandbox: install it, or name another with the shell setting", choices[0][0])
}

// lookPath finds a program as a shell in dir would.
func lookPath(name, searchPath, dir string) (string, bool) {
	const execute = 1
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
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && syscall.Access(path, execute) == nil {
			return path, true
		}
	}
	return "", false
}
