package state

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

const checkpointsDir = "checkpoints"

// CheckpointsDir returns the directory for the checkpoints of one workspace of a sandbox, and does not make it.
func (d *Dir) CheckpointsDir(sandbox, workspace string) (string, error) {
	return d.Path(filepath.Join(checkpointsDir, sandbox, fmt.Sprintf("%.8x", sha256.Sum256([]byte(workspace))))), checkName("sandbox", sandbox)
}

// RemoveCheckpoints deletes all the checkpoints of a sandbox.
func (d *Dir) RemoveCheckpoints(sandbox string) error {
	err := checkName("sandbox", sandbox)
	if err == nil {
		err = os.RemoveAll(d.Path(filepath.Join(checkpointsDir, sandbox)))
	}
	if err != nil {
		return fmt.Errorf("remove the checkpoints of sandbox %q: %w", sandbox, err)
	}
	return nil
}
