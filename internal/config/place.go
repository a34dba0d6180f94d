package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A load holds what is learned while one configuration is read.
type load struct {
	file string // as the user named it; "" for flags
	base string // what the file's relative paths start from

	origins  map[string]origin // by the path of a key, such as sandboxes[0].name
	private  []privatePath
	problems []error
	warnings []string
}

// An origin is where a key was written: on a line of the file, or in a named
// variable or flag.
type origin struct {
	line int
	name string
	null bool
}

// A privatePath is one that no sandbox may reach.
type privatePath struct{ what, path string }

func (l *load) err() error { return errors.Join(l.problems...) }

// A place is one key or list item, written or not. Problems are reported to it,
// so that one run names them all.
type place struct {
	load *load
	path string
}

func (p place) key(name string) place {
	return place{p.load, strings.TrimPrefix(p.path+"."+name, ".")}
}

func (p place) item(i int) place { return place{p.load, fmt.Sprintf("%s[%d]", p.path, i)} }

func (p place) isWritten() bool {
	_, ok := p.load.origins[p.path]
	return ok
}

func (p place) isSet() bool { return p.isWritten() && !p.load.origins[p.path].null }

// String names the place for a person. One that is not written takes its parent's line.
func (p place) String() string {
	for path := p.path; path != ""; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
		if o, ok := p.load.origins[path]; ok && o.name != "" {
			return o.name
		} else if ok {
			return fmt.Sprintf("%s:%d: %s", p.load.file, o.line, p.path)
		}
	}
	if p.load.file == "" || p.path == "" {
		return p.load.file + p.path
	}
	return p.load.file + ": " + p.path
}

func (p place) fail(format string, args ...any) {
	p.load.problems = append(p.load.problems, fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...)))
}

func (p place) warn(format string, args ...any) {
	p.load.warnings = append(p.load.warnings, fmt.Sprintf("%s: %s", p, fmt.Sprintf(format, args...)))
}

// choose fills in an unset value, and checks a set one against choices.
func (p place) choose(value *string, fallback string, choices ...string) {
	if *value == "" {
		*value = fallback
	} else if !slices.Contains(choices, *value) {
		p.fail("%q is not one of %s", *value, strings.Join(choices, ", "))
	}
}

// resolve makes an optional path on the gateway's side absolute. One from a
// variable or a flag is relative to the current directory.
func (p place) resolve(path *string) {
	if *path == "" {
		return
	}
	if strings.HasPrefix(*path, "$") {
		p.fail("variables are not expanded in %q: use ~ or write the path out", *path)
	}
	base := p.load.base
	if p.load.origins[p.path].name != "" {
		base = ""
	}
	abs, err := absolute(*path, base)
	if err != nil {
		p.fail("%v", err)
		return
	}
	*path = abs
}

// resolvePrivate is resolve for a path that no local workspace may contain.
func (p place) resolvePrivate(path *string, what string) {
	p.resolve(path)
	if private := (privatePath{what, *path}); *path != "" && !slices.Contains(p.load.private, private) {
		p.load.private = append(p.load.private, private)
	}
}
