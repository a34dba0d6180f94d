package runner

import (
	"crypto/rand"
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
	"github.com/sandgate/sandgate/internal/runner/confine"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/runner/spawn"
	"github.com/sandgate/sandgate/internal/wire"
)

// markerVariable is inherited by all that a command starts. Its value is
// SANDBOX-ID.RUNNER.COMMAND.
const markerVariable = "SANDGATE_CALL"

// A sandbox holds the settings, directories and environment that commands share. It is fixed after setup.
type sandbox struct {
	setup wire.Setup
	info  wire.Info
	// dir holds TMPDIR and the runner's own files. It is empty if no directory is writable.
	dir string
	env environment
	// shell is the path of the program that runs scripts, and shellArgs its argv before -c.
	shell     string
	shellArgs []string
	// markerPrefix is SANDBOX-ID.RUNNER., the start of markerVariable in this runner's commands.
	markerPrefix string
	editor       *editor.Editor
	// tunnel is nil, and forges is empty, unless the gateway offers a tunnel.
	tunnel *tunnel
	forges []forge
}

func newSandbox(setup wire.Setup, children *proc.Children, session *yamux.Session) (*sandbox, error) {
	if setup.Version != wire.Version {
		return nil, fault.New(fault.Unreachable, "the runner at runner_path speaks version %d and the gateway version %d: mount the runner of this release", wire.Version, setup.Version)
	}
	if err := checkDir("working_dir", setup.WorkingDir); err != nil {
		return nil, fault.New(fault.Unreachable, "%v", err)
	}
	s := &sandbox{
		setup: setup, markerPrefix: setup.ID + "." + rand.Text()[:8] + ".",
		info: wire.Info{WorkingDir: setup.WorkingDir, Platform: runtime.GOOS + "/" + runtime.GOARCH},
	}
	s.lookUpUser()
	if reused := s.makeDir(); reused {
		// End the commands of an earlier runner, which may not have noticed that it lost its connection.
		proc.End(func(p proc.Process) bool { return strings.HasPrefix(p.Getenv(markerVariable), setup.ID+".") })
	}
	if err := s.confineWrites(); err != nil {
		s.removeDir()
		return nil, err
	}
	s.makeEnvironment(children, session)
	if err := s.findShell(); err != nil {
		s.removeDir()
		return nil, err
	}
	s.editor = editor.New(s.writableDirs())
	s.editor.Recover(s.dir)
	return s, nil
}

func (s *sandbox) lookUpUser() {
	s.info.UID, s.info.GID = os.Geteuid(), os.Getegid()
	if account, err := user.LookupId(strconv.Itoa(s.info.UID)); err == nil {
		s.info.User = account.Username
	}
	if group, err := user.LookupGroupId(strconv.Itoa(s.info.GID)); err == nil {
		s.info.Group = group.Name
	}
}

// markerOf returns the value of markerVariable for the command with tag.
func (s *sandbox) markerOf(tag spawn.Tag) string {
	return s.markerPrefix + strconv.FormatUint(uint64(tag), 10)
}

func (s *sandbox) warn(format string, args ...any) {
	s.info.Warnings = append(s.info.Warnings, fmt.Sprintf(format, args...))
}

// writableDirs lists the directories under which files may be written.
func (s *sandbox) writableDirs() []string {
	roots := append([]string{s.setup.WorkingDir, "/tmp"}, s.setup.Writable...)
	if s.info.TempDir != "" {
		roots = append(roots, s.info.TempDir)
	}
	return roots
}

func (s *sandbox) findShell() error {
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

// makeDir creates the runner's private directory. It prefers a name that the next runner will find,
// so that temporary files survive a reconnection.
func (s *sandbox) makeDir() (reused bool) {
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
	return err == nil && info.IsDir() && info.Mode().Perm() == 0o700 && ownedByUser(info)
}

// restoreDir makes the runner's directory again if a command or a cleaner has removed it.
func (s *sandbox) restoreDir() {
	if s.dir == "" || syscall.Access(s.info.TempDir, 0) == nil {
		return
	}
	if os.Mkdir(s.dir, 0o700) != nil && !isPrivate(s.dir) {
		return
	}
	_ = os.Mkdir(s.info.TempDir, 0o700)
	_ = os.Mkdir(s.fallbackHome(), 0o700)
	_ = s.writeGitConfig()
	_ = s.writeGHConfig()
}

func (s *sandbox) removeDir() {
	if s.dir == "" || os.RemoveAll(s.dir) == nil {
		return
	}
	// Some directories, such as Go's module cache, are read-only. Make them writable and retry.
	_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(s.dir)
}

// cacheVariables maps the variables that move a cache to its usual place in the home directory.
var cacheVariables = map[string]string{"XDG_CACHE_HOME": ".cache", "npm_config_cache": ".npm"}

// confineWrites records how the runner is isolated. If the writable setting is used, it also has the
// kernel restrict where the worker and its commands may write.
func (s *sandbox) confineWrites() error {
	report := confine.TakeReport()
	s.info.Isolation = report.Kind
	s.info.Warnings = append(s.info.Warnings, report.Gaps...)
	if len(s.setup.Writable) == 0 {
		return nil
	}
	gaps, err := confine.RestrictWrites([]string{"/tmp", s.dir, report.Home}, append([]string{s.setup.WorkingDir}, s.setup.Writable...))
	if err != nil {
		return fault.New(fault.Unreachable, "writable is set, but writes cannot be confined: %v; correct that, or remove writable", err)
	}
	for _, gap := range gaps {
		if !slices.Contains(s.info.Warnings, gap) {
			s.warn("%s", gap)
		}
	}
	s.info.WriteConfinement = true
	return nil
}

// moveCaches points build caches at a writable directory when confinement has made the home
// directory read-only. HOME is not changed, since it holds settings and toolchains.
func (s *sandbox) moveCaches() {
	if !s.info.WriteConfinement || s.info.Isolation != "" {
		return
	}
	for name, usual := range cacheVariables {
		path := filepath.Join(s.env["HOME"], usual)
		overlaps := func(dir string) bool {
			return strings.HasPrefix(path+"/", dir+"/") || strings.HasPrefix(dir, path+"/")
		}
		if s.env[name] == "" && !slices.ContainsFunc(s.writableDirs(), overlaps) {
			s.env[name] = filepath.Join(s.fallbackHome(), usual)
		}
	}
}
