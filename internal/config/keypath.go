package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A loader collects the problems and warnings of one configuration as it is read.
type loader struct {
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

func (l *loader) err() error { return errors.Join(l.problems...) }

// A keyPath names one key or list item, such as sandboxes[0].name, which the user
// may have left out. Its errorf collects a problem and goes on, so that one run lists them all.
type keyPath struct {
	loader *loader
	path   string
}

func (p keyPath) key(name string) keyPath {
	return keyPath{p.loader, strings.TrimPrefix(p.path+"."+name, ".")}
}

func (p keyPath) item(i int) keyPath { return keyPath{p.loader, fmt.Sprintf("%s[%d]", p.path, i)} }

func (p keyPath) isWritten() bool {
	_, ok := p.loader.origins[p.path]
	return ok
}

// isSet reports whether the key is written with a value other than null.
func (p keyPath) isSet() bool { return p.isWritten() && !p.loader.origins[p.path].null }

// String gives the file and line of the key, or the flag or variable that set it.
// A key that is left out takes its parent's line.
func (p keyPath) String() string {
	for path := p.path; path != ""; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
		if o, ok := p.loader.origins[path]; ok && o.name != "" {
			return o.name
		} else if ok {
			return fmt.Sprintf("%s:%d: %s", p.loader.file, o.line, p.path)
		}
	}
	if p.loader.file == "" || p.path == "" {
		return p.loader.file + p.path
	}
	return p.loader.file + ": " + p.path
}

func (p keyPath) errorf(format string, args ...any) {
	p.loader.problems = append(p.loader.problems, fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...)))
}

func (p keyPath) warnf(format string, args ...any) {
	p.loader.warnings = append(p.loader.warnings, fmt.Sprintf("%s: %s", p, fmt.Sprintf(format, args...)))
}

// oneOf sets an empty value to fallback, and checks that any other is among choices.
func (p keyPath) oneOf(value *string, fallback string, choices ...string) {
	if *value == "" {
		*value = fallback
	} else if !slices.Contains(choices, *value) {
		p.errorf("%q is not one of %s", *value, strings.Join(choices, ", "))
	}
}

// resolve makes an optional path on the gateway's side absolute. One from a
// variable or a flag is relative to the current directory.
func (p keyPath) resolve(path *string) {
	if *path == "" {
		return
	}
	if strings.HasPrefix(*path, "$") {
		p.errorf("variables are not expanded in %q: use ~ or write the path out", *path)
	}
	base := p.loader.base
	if p.loader.origins[p.path].name != "" {
		base = ""
	}
	abs, err := absolute(*path, base)
	if err != nil {
		p.errorf("%v", err)
		return
	}
	*path = abs
}

// resolvePrivate is resolve for a path that no local workspace may contain.
func (p keyPath) resolvePrivate(path *string, what string) {
	p.resolve(path)
	if private := (privatePath{what, *path}); *path != "" && !slices.Contains(p.loader.private, private) {
		p.loader.private = append(p.loader.private, private)
	}
}
