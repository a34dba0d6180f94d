package config

import (
	"os"
	"path/filepath"

	"github.com/sandgate/sandgate/internal/editor"
)

// Local runs commands on the gateway's own machine.
type Local struct {
	// Network is HostNetwork, or else commands have only a loopback of their own.
	Network string `mapstructure:"network"`
	// Readable lists what commands may read beyond the system's toolchains.
	Readable []string `mapstructure:"readable"`
	// Unconfined gives commands all the rights of the gateway's user.
	Unconfined bool `mapstructure:"unconfined"`
}

// HostNetwork is the value of Local.Network that shares the machine's network.
const HostNetwork = "host"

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
	s.Local.settle(at.key("local"))
}

func (l *Local) settle(at place) {
	if l.Network != "" {
		at.key("network").choose(&l.Network, "", "none", HostNetwork)
	}
	for i := range l.Readable {
		at.key("readable").item(i).resolve(&l.Readable[i])
	}
	if !l.Unconfined {
		return
	}
	if l.Network == "none" || len(l.Readable) > 0 {
		at.key("unconfined").fail("leaves the network and every file open: remove it, or remove network and readable")
	}
	at.key("unconfined").warn("commands have all the rights of this user, and can read the gateway's tokens and so change the lock")
}

// checkWorkspaces keeps the gateway's own files out of the directories that a
// local sandbox writes to.
func (c *Config) checkWorkspaces(at place) {
	for _, p := range at.load.private {
		c.Private = append(c.Private, p.path)
	}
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
