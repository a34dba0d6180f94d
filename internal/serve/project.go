package serve

import (
	"path"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

const notFoundFromProject = "the other commands may not find the gateway from its directory"

// linkProject lets the command line find the gateway from its project's directory. A run with a
// configuration file holds a second state directory for that, where other runs have their own.
func (s *server) linkProject() (unlink func()) {
	c := s.config
	var own state.Project
	if c.File == "" && c.Project != "" {
		own.Directory, own.Sandbox = c.Project, projectSandbox(c)
	}
	if err := s.dir.SaveProject(own); err != nil {
		s.Log.Warn(notFoundFromProject, "error", err)
	}
	if c.File == "" || c.Project == "" {
		return func() {}
	}
	var link *state.Dir
	defaultDir, err := config.DefaultStateDir()
	if err == nil {
		link, err = state.Open(c.ProjectDir(defaultDir))
	}
	if err != nil {
		s.Log.Warn(notFoundFromProject, "error", err)
		return func() {}
	}
	if err := link.SaveProject(state.Project{Directory: c.Project, ConfigFile: c.File, StateDir: c.StateDir}); err != nil {
		s.Log.Warn(notFoundFromProject, "error", err)
	}
	return func() { _ = link.Close() }
}

// projectSandbox describes the one sandbox of a configuration that came from flags.
func projectSandbox(c *config.Config) state.ProjectSandbox {
	s := c.Sandboxes[0]
	saved := state.ProjectSandbox{Name: s.Name, Run: c.Run, WorkingDir: s.WorkingDir, Policy: s.Policy.Locked, CheckpointsMaxSize: string(s.Checkpoints.MaxSize)}
	switch {
	case s.Docker != nil:
		saved.Docker, saved.User = s.Docker.Container, s.Docker.User
	case s.Kubernetes != nil:
		saved.Pod = path.Join(s.Kubernetes.Namespace, s.Kubernetes.Pod)
	case s.SSH != nil:
		saved.SSH, saved.IdentityFile = s.SSH.Host, s.SSH.IdentityFile
	default:
		saved.Unconfined = s.Local.Unconfined
	}
	return saved
}

// ProjectConfig returns a configuration with which a project's gateway can be started again, once it has ended.
func ProjectConfig(p state.Project) (c *config.Config, err error) {
	if s := p.Sandbox; p.ConfigFile == "" {
		c, err = config.FromFlags(config.Flags{
			Run: s.Run, WorkingDir: s.WorkingDir, Docker: s.Docker, Pod: s.Pod, User: s.User, SSH: s.SSH, IdentityFile: s.IdentityFile,
			Unconfined: s.Unconfined, Policy: s.Policy, CheckpointsMaxSize: s.CheckpointsMaxSize,
		})
	} else {
		c, err = config.Load(p.ConfigFile)
	}
	if err != nil {
		return nil, err
	}
	c.Project, c.StateDir = p.Directory, p.StateDir
	c.Listen.HTTP, c.Listen.SSH = "127.0.0.1:0", ""
	return c, nil
}
