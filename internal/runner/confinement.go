package runner

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/confine"
)

// caches maps the variables that move a cache to its usual place in the home directory.
var caches = map[string]string{"XDG_CACHE_HOME": ".cache", "npm_config_cache": ".npm"}

// confine notes how the runner is isolated and, where writable is set, confines
// the writes of the worker and all its commands.
func (s *site) confine() error {
	report := confine.TakeReport()
	s.info.Isolation = report.Kind
	s.info.Warnings = append(s.info.Warnings, report.Gaps...)
	if len(s.setup.Writable) == 0 {
		return nil
	}
	gaps, err := confine.Writes([]string{"/tmp", s.dir, report.Home}, append([]string{s.setup.WorkingDir}, s.setup.Writable...))
	if err != nil {
		return fault.New(fault.Unreachable, "writable is set, but writes cannot be confined: %v; correct that, or remove writable", err)
	}
	for _, gap := range gaps {
		if !slices.Contains(s.info.Warnings, gap) {
			s.warn("%s", gap)
		}
	}
	s.info.WriteConfinement = true
	return nil
}

// moveCaches keeps builds working where confinement has made the home directory
// read-only. HOME itself stays, for the settings and toolchains in it.
func (s *site) moveCaches() {
	if !s.info.WriteConfinement || s.info.Isolation != "" {
		return
	}
	for name, usual := range caches {
		path := filepath.Join(s.env["HOME"], usual)
		overlaps := func(dir string) bool {
			return strings.HasPrefix(path+"/", dir+"/") || strings.HasPrefix(dir, path+"/")
		}
		if s.env[name] == "" && !slices.ContainsFunc(s.writable(), overlaps) {
			s.env[name] = filepath.Join(s.spareHome(), usual)
		}
	}
}
