package runner

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/confine"
	"github.com/sandgate/sandgate/internal/runner/proc"
)

// cacheVariables maps the variables that move a cache to its usual place in the home directory.
var cacheVariables = map[string]string{"XDG_CACHE_HOME": ".cache", "npm_config_cache": ".npm"}

// confineWrites records how the runner is isolated. If the writable setting is used, it also has the
// kernel restrict where the worker and its commands may write.
func (s *sandbox) confineWrites(children *proc.Children) error {
	report := confine.TakeReport()
	s.info.Isolation, s.openPTY = report.Kind, report.TerminalOpener()
	s.info.Warnings = append(s.info.Warnings, report.Gaps...)
	if len(s.setup.Writable) == 0 {
		return nil
	}
	gaps, err := confine.RestrictWrites([]string{"/tmp", s.dir, report.Home, report.GitDir}, append([]string{s.setup.WorkingDir}, s.setup.Writable...))
	if err != nil {
		return fault.New(fault.Unreachable, "writable is set, but writes cannot be confined: %v; correct that, or remove writable", err)
	}
	for _, gap := range gaps {
		if !slices.Contains(s.info.Warnings, gap) {
			s.warn("%s", gap)
		}
	}
	children.UseOneThread()
	s.info.WriteConfinement = true
	return nil
}

// moveCaches points build caches at a writable directory when confinement has made the home
// directory read-only. HOME is not changed, since it holds settings and toolchains.
func (s *sandbox) moveCaches() {
	if !s.info.WriteConfinement || s.info.Isolation != "" {
		return
	}
	for name, usual := range cacheVariables {
		path := filepath.Join(s.env["HOME"], usual)
		overlaps := func(dir string) bool {
			return strings.HasPrefix(path+"/", dir+"/") || strings.HasPrefix(dir, path+"/")
		}
		if s.env[name] == "" && !slices.ContainsFunc(s.writableDirs(), overlaps) {
			s.env[name] = filepath.Join(s.fallbackHome(), usual)
		}
	}
}
