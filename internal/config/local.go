package config

import (
	"os"
	"path/filepath"

	"github.com/sandgate/sandgate/internal/editor"
)

// Local runs commands on the gateway's own machine.
type Local struct{}

// settleLocal resolves the sandbox's paths, which here are on the gateway's side.
func (s *Sandbox) settleLocal(at place) {
	if s.WorkingDir == "" {
		at.key("working_dir").fail("is required for local: give the project's directory")
	}
	at.key("working_dir").resolve(&s.WorkingDir)
	at.key("runner_path").resolve(&s.RunnerPath)
	for i := range s.Writable {
		at.key("writable").item(i).resolve(&s.Writable[i])
	}
}

// checkWorkspaces keeps the gateway's own files out of the directories that a
// local sandbox writes to.
func (c *Config) checkWorkspaces(at place) {
	for i, s := range c.Sandboxes {
		if s.Local == nil {
			continue
		}
		checkHoldsNothingPrivate(at.item(i).key("working_dir"), s.WorkingDir)
		for j, dir := range s.Writable {
			checkHoldsNothingPrivate(at.item(i).key("writable").item(j), dir)
		}
	}
}

func checkHoldsNothingPrivate(at place, dir string) {
	for _, p := range at.load.private {
		if dir != "" && contains(dir, p.path) {
			at.fail("the local workspace %s contains %s (%s), which an agent could then read or change: move that out, or choose another directory", dir, p.what, p.path)
		}
	}
}

// contains reports whether path ends up in dir, or passes through it: a symlink
// in dir that points outside can be pointed elsewhere.
func contains(dir, path string) bool {
	dir = resolved(dir)
	dirInfo, _ := os.Stat(dir)
	for prefix := path; prefix != "/" && prefix != "."; prefix = filepath.Dir(prefix) {
		for p := resolved(prefix); ; p = filepath.Dir(p) {
			// SameFile sees through letter case and bind mounts.
			if info, err := os.Stat(p); p == dir || err == nil && os.SameFile(info, dirInfo) {
				return true
			}
			if p == filepath.Dir(p) {
				break
			}
		}
	}
	return false
}

func resolved(path string) string {
	if target, err := editor.Resolve(path); err == nil {
		return target
	}
	return path
}
