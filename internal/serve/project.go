package serve

import (
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

const notFoundFromProject = "the other commands may not find the gateway from its directory"

// linkProject lets the command line find the gateway from its project's directory. A run with a
// configuration file holds a second state directory for that, where other runs have their own.
func (s *server) linkProject() (unlink func()) {
	c := s.config
	var own state.Project
	if c.File == "" {
		own.Directory = c.Project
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
