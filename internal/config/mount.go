package config

import (
	"regexp"
	"strings"
)

// A Mount shares a directory or a named volume among a template's sandboxes.
// Exactly one of Directory and Volume is set.
type Mount struct {
	// Directory is on the engine's machine.
	Directory string `mapstructure:"directory"`
	Volume    string `mapstructure:"volume"`
	Target    string `mapstructure:"target"`
	Writable  bool   `mapstructure:"writable"`
}

// Exposes reports whether the mount shows a sandbox the file at path, or a part of that directory.
func (m Mount) Exposes(path string) bool {
	return m.Directory != "" && (contains(m.Directory, path) || contains(path, m.Directory))
}

var volumePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]+$`)

func (t *Template) settleMounts(at place) {
	targets := claims{}
	for i := range t.Mounts {
		m, at := &t.Mounts[i], at.item(i)
		if (m.Directory == "") == (m.Volume == "") {
			at.fail("needs one of directory and volume")
		} else if m.Volume != "" && !volumePattern.MatchString(m.Volume) {
			at.key("volume").fail("%q is not a volume's name: see docker volume ls, or use directory for a path", m.Volume)
		}
		at.key("directory").resolve(&m.Directory)
		checkInside(at.key("target"), &m.Target)
		switch {
		case m.Target == "":
			at.key("target").fail("is required: give the path inside the sandbox")
		case m.Target == "/" || strings.HasPrefix(t.WorkingDir+"/", m.Target+"/"):
			at.key("target").fail("%s would hold the workspace, %s: mount it beside that or below it", m.Target, t.WorkingDir)
		default:
			targets.claim(at.key("target"), m.Target)
		}
	}
}

// checkMounts keeps the gateway's own files out of sandboxes made on demand.
func (c *Config) checkMounts(at place) {
	for i, t := range c.Templates {
		for j, m := range t.Mounts {
			for _, p := range at.load.private {
				if m.Exposes(p.path) {
					at.item(i).key("mounts").item(j).key("directory").fail("%s would show sandboxes %s (%s): move that out, or choose another directory", m.Directory, p.what, p.path)
				}
			}
		}
	}
}
