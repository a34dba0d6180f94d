package state

import (
	"fmt"
	"path/filepath"
)

const projectFile = "project.json"

// A Project says which directory a gateway is for.
type Project struct {
	Directory string `json:"directory"`
	// ConfigFile and StateDir are set if the gateway has a file, and so keeps its state elsewhere.
	ConfigFile string `json:"config_file,omitempty"`
	StateDir   string `json:"state_dir,omitempty"`
}

type projectRecord struct {
	Version int `json:"version"`
	Project
}

// SaveProject stores project, or forgets the last if it is zero. It outlasts the gateway, so that
// the record can still be found from that directory.
func (d *Dir) SaveProject(project Project) (err error) {
	switch {
	case project == Project{}:
		err = d.remove(projectFile)
	case project != ReadProject(d.path):
		err = d.writeJSON(projectFile, projectRecord{Version: formatVersion, Project: project})
	}
	if err != nil {
		return fmt.Errorf("save the project's directory: %w", err)
	}
	return nil
}

// ReadProject returns what was last saved in dir, or zero if that cannot be read. It takes no lock.
func ReadProject(dir string) Project {
	var r projectRecord
	if readJSON(filepath.Join(dir, projectFile), &r) != nil {
		return Project{}
	}
	return r.Project
}
