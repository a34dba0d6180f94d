package runner

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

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
	_ = s.linkPRCommand()
	for _, variable := range s.setup.Certificates.Variables {
		_, _ = s.writeCertificates(variable)
	}
	if s.usesProxy() {
		_ = s.writeNodePreload()
	}
}

// removeDir removes the runner's directory. With keepHome, a fallback home that holds anything stays.
func (s *sandbox) removeDir(keepHome bool) {
	if s.dir == "" {
		return
	}
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if path := filepath.Join(s.dir, entry.Name()); !keepHome || path != s.fallbackHome() {
			removeAll(path)
		}
	}
	_ = os.Remove(s.fallbackHome())
	_ = os.Remove(s.dir)
}

// removeEarlierHomes removes what earlier sandboxes of the same name left.
func (s *sandbox) removeEarlierHomes() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if path := filepath.Join(s.dir, entry.Name()); strings.HasPrefix(entry.Name(), "home") && path != s.fallbackHome() {
			removeAll(path)
		}
	}
}

func removeAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	// Some directories, such as Go's module cache, are read-only. Make them writable and retry.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
