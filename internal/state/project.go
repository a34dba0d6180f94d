package state

import (
	"fmt"
	"path/filepath"
)

const projectFile = "project.json"

type projectRecord struct {
	Version   int    `json:"version"`
	Directory string `json:"directory"`
}

// SaveProject stores the directory that the gateway is for, or forgets it if project is empty. It
// outlasts the gateway, so that the record can still be found from there.
func (d *Dir) SaveProject(project string) (err error) {
	switch {
	case project == "":
		err = d.remove(projectFile)
	case project != ReadProject(d.path):
		err = d.writeJSON(projectFile, projectRecord{Version: formatVersion, Directory: project})
	}
	if err != nil {
		return fmt.Errorf("save the project's directory: %w", err)
	}
	return nil
}

// ReadProject returns what was last saved in dir, or "" if that cannot be read. It takes no lock.
func ReadProject(dir string) string {
	var r projectRecord
	if readJSON(filepath.Join(dir, projectFile), &r) != nil {
		return ""
	}
	return r.Directory
}
