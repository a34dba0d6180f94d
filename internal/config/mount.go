package config

import (
	"regexp"
	"strings"
)

// A Mount shares a directory or a named volume among a template's sandboxes.
// Exactly one of Directory and Volume is set.
type Mount struct {
	// Directory is a directory on the engine's machine, on Docker only.
	Directory string `mapstructure:"directory"`
	// Volume is an existing volume or claim instead.
	Volume string `mapstructure:"volume"`
	// Target is the path in the sandbox, beside or below `working_dir`. It is required.
	Target string `mapstructure:"target"`
	// Writable allows writes, if the sandbox's user has permission too.
	Writable bool `mapstructure:"writable"`
}

// Exposes reports whether the mount shows a sandbox the file at path, or a part of that directory.
func (m Mount) Exposes(path string) bool {
	return m.Directory != "" && (contains(m.Directory, path) || contains(path, m.Directory))
}

var volumePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]+$`)

func (t *Template) normalizeMounts(at keyPath) {
	targets := uniqueSet{}
	for i := range t.Mounts {
		m, at := &t.Mounts[i], at.item(i)
		if (m.Directory == "") == (m.Volume == "") {
			at.errorf("needs one of directory and volume")
		} else if m.Volume != "" && !volumePattern.MatchString(m.Volume) {
			at.key("volume").errorf("%q is not a volume's name: see docker volume ls, or use directory for a path", m.Volume)
		}
		at.key("directory").resolve(&m.Directory)
		cleanSandboxPath(at.key("target"), &m.Target)
		switch {
		case m.Target == "":
			at.key("target").errorf("is required: give the path inside the sandbox")
		case m.Target == "/" || strings.HasPrefix(t.WorkingDir+"/", m.Target+"/"):
			at.key("target").errorf("%s would hold the workspace, %s: mount it beside that or below it", m.Target, t.WorkingDir)
		default:
			targets.add(at.key("target"), m.Target)
		}
	}
}
