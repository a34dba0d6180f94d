package runner

import (
	"os"
	"path/filepath"

	"github.com/sandgate/sandgate/internal/runner/prtool"
)

func (s *sandbox) binDir() string { return filepath.Join(s.dir, "bin") }

// addPRCommand puts sandgate-pr on the PATH of a sandbox that has a forge. Its directory
// goes last, since commands can write to it.
func (s *sandbox) addPRCommand() {
	if len(s.forges) == 0 {
		return
	}
	if err := s.linkPRCommand(); err != nil {
		s.warn("commands have no %s: %v", prtool.Name, err)
		return
	}
	s.env["PATH"] += ":" + s.binDir()
	s.env[prtool.SocketVariable] = filepath.Join(s.dir, socketName)
}

// linkPRCommand makes a symlink to this program. Unlike a copy or a script, that also runs from a noexec mount.
func (s *sandbox) linkPRCommand() error {
	if len(s.forges) == 0 {
		return nil
	}
	if err := os.MkdirAll(s.binDir(), 0o700); err != nil {
		return err
	}
	link := filepath.Join(s.binDir(), prtool.Name)
	_ = os.Remove(link) // An earlier runner may have left one.
	return os.Symlink(s.self, link)
}
