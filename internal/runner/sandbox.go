package runner

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/runner/spawn"
	"github.com/sandgate/sandgate/internal/wire"
)

// markerVariable is inherited by all that a command starts. Its value is
// SANDBOX-ID.RUNNER.COMMAND, or SANDBOX-ID.RUNNER.JOB.COMMAND for a job.
const markerVariable = "SANDGATE_CALL"

// A sandbox holds the settings, directories and environment that commands share. It is fixed after setup.
type sandbox struct {
	setup wire.Setup
	info  wire.Info
	// workspace is where the working directory led when the runner started.
	workspace string
	// dir holds TMPDIR and the runner's own files. It is empty if no directory is writable.
	dir string
	// dirInUse holds a shared lock on dir.
	dirInUse *os.File
	env      environment
	// self is a path at which commands can start this program.
	self string
	// shell is the path of the program that runs scripts, and shellArgs its argv before -c.
	shell     string
	shellArgs []string
	// markerPrefix is SANDBOX-ID.RUNNER., the start of markerVariable in this runner's commands.
	markerPrefix string
	editor       *editor.Editor
	fence        fence
	oom          oomCounter
	// openPTY opens both ends of a new terminal.
	openPTY func() (master, tty *os.File, err error)
	// tunnel is nil, and forges is empty, unless the gateway offers a tunnel.
	tunnel *tunnel
	forges []forge
}

func newSandbox(setup wire.Setup, children *proc.Children, session *currentSession) (*sandbox, error) {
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
	reused := s.makeDir()
	s.shareDir()
	s.info.Address = wire.RunnerAddress{Name: s.markerPrefix, PID: os.Getpid()}
	if s.dir != "" {
		s.info.Address.Socket = filepath.Join(s.dir, strings.TrimPrefix(s.markerPrefix, setup.ID+".")+"sock")
	}
	s.fence, s.oom = newFence(s.dir, setup.Link), openOOMCounter()
	if err := s.fence.claim(); err != nil {
		return nil, err
	}
	if reused {
		// End the commands of an earlier runner, which may not have noticed that it lost its connection.
		proc.End(func(p proc.Process) bool {
			marker := p.Getenv(markerVariable)
			goesOn := func(job string) bool { return strings.Contains(marker, "."+job+".") }
			return strings.HasPrefix(marker, setup.ID+".") && !slices.ContainsFunc(setup.Jobs, goesOn)
		})
		s.removeEarlierHomes()
	}
	err := s.confineWrites(children)
	if err == nil {
		s.self, err = children.SelfPath()
	}
	if err != nil {
		s.removeDir(true)
		return nil, err
	}
	s.workspace = realPath(s.setup.WorkingDir)
	s.info.DefaultBranch = defaultBranch(s.setup.WorkingDir)
	s.makeEnvironment(children, session)
	if err := s.findShell(); err != nil {
		s.removeDir(true)
		return nil, err
	}
	s.editor = editor.New(append(s.writableDirs(), s.setup.EditorWritable...))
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

func (s *sandbox) jobMarkerOf(job string, tag spawn.Tag) string {
	return s.markerPrefix + job + "." + strconv.FormatUint(uint64(tag), 10)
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
