package state

import (
	"fmt"
	"path/filepath"
	"reflect"
)

const projectFile = "project.json"

// A Project says which directory a gateway is for.
type Project struct {
	Directory string `json:"directory"`
	// ConfigFile and StateDir are set if the gateway has a file, and so keeps its state elsewhere.
	ConfigFile string `json:"config_file,omitempty"`
	StateDir   string `json:"state_dir,omitempty"`
	// Sandbox is set if it has no file.
	Sandbox ProjectSandbox `json:"sandbox,omitzero"`
}

// A ProjectSandbox has the flags by which the sandbox of a gateway that has ended can be reached
// again, under the same rules. It holds no variable and no token.
type ProjectSandbox struct {
	Name         string   `json:"name"`
	Run          bool     `json:"run,omitempty"`
	WorkingDir   string   `json:"working_dir,omitempty"`
	Docker       string   `json:"docker,omitempty"`
	Pod          string   `json:"pod,omitempty"`
	User         string   `json:"user,omitempty"`
	SSH          string   `json:"ssh,omitempty"`
	IdentityFile string   `json:"identity_file,omitempty"`
	Unconfined   bool     `json:"unconfined,omitempty"`
	Policy       []string `json:"policy,omitempty"`

	CheckpointsMaxSize string `json:"checkpoints_max_size,omitempty"`
}

type projectRecord struct {
	Version int `json:"version"`
	Project
}

// SaveProject stores project, or forgets the last if it has no directory. It outlasts the gateway, so that
// the record and the checkpoints can still be found from that directory.
func (d *Dir) SaveProject(project Project) (err error) {
	switch {
	case project.Directory == "":
		err = d.remove(projectFile)
	case !reflect.DeepEqual(project, ReadProject(d.path)):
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
