package state

import (
	"fmt"
	"path/filepath"
)

const approvalsDir = "approvals"

// An approvalRecord wraps a request for approval, whose fields are defined by the package that answers it.
type approvalRecord[T any] struct {
	Version int `json:"version"`
	Request T   `json:"request"`
}

func approvalFile(id string) (string, error) {
	return filepath.Join(approvalsDir, id+".json"), checkName("approval", id)
}

// ApprovalIDs lists the saved approvals, readable or not.
func (d *Dir) ApprovalIDs() ([]string, error) { return d.sandboxFiles(approvalsDir) }

// LoadApproval returns what [SaveApproval] stored in d under id.
func LoadApproval[T any](d *Dir, id string) (T, error) {
	var r approvalRecord[T]
	file, err := approvalFile(id)
	if err == nil {
		err = readJSON(d.Path(file), &r)
	}
	return r.Request, err
}

// SaveApproval stores request atomically, and returns once it is on disk.
func SaveApproval[T any](d *Dir, id string, request T) error {
	file, err := approvalFile(id)
	if err != nil {
		return err
	}
	if err := d.writeJSON(file, approvalRecord[T]{Version: formatVersion, Request: request}); err != nil {
		return fmt.Errorf("save approval %s: %w", id, err)
	}
	return nil
}

// RemoveApproval forgets the approval with this id, if it is saved.
func (d *Dir) RemoveApproval(id string) error {
	file, err := approvalFile(id)
	if err != nil {
		return err
	}
	if err := d.remove(file); err != nil {
		return fmt.Errorf("remove approval %s: %w", id, err)
	}
	return nil
}
