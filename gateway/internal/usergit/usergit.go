// Package usergit picks out the git settings of the gateway's user that shape what a commit holds,
// for a local sandbox that cannot see the user's home. Git itself parses the files.
package usergit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/runner/confine"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// maxIncludes limits the files that are included, and so ends a cycle.
	maxIncludes = 64
	// maxFileBytes limits an ignore or attributes file.
	maxFileBytes = 1 << 20
)

// Options describes the sandbox that the settings are for.
type Options struct {
	Workspace string
	// Writable lists every directory that an agent can change. Nothing in them is run, and a
	// setting that is stored in them cannot have a file copied into the sandbox.
	Writable []string
	// OwnName and OwnEmail leave out the user's name and address.
	OwnName, OwnEmail bool
}

// A Result is the settings for a sandbox, with a summary that names no value.
type Result struct {
	wire.UserGit
	// Taken names the settings that come in, and Withheld those about credentials, keys and hooks.
	Taken, Withheld []string
}

type reader struct {
	Options
	git             hostGit
	includes        int
	filters         map[string]bool
	taken, withheld map[string]bool
	warnings        []string
}

// Read returns the settings of the user's global and system files. It finds none on a machine without git.
func Read(ctx context.Context, o Options) Result {
	git, found := findGit(o.Writable)
	if !found {
		return Result{}
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	r := &reader{Options: o, git: git, filters: map[string]bool{}, taken: map[string]bool{}, withheld: map[string]bool{}}
	all, err := git.list(ctx)
	if err != nil {
		r.warn("your git settings, such as ignored files and filters, do not come in: %v", err)
	}
	// The sandbox reads the system's file too, but may not see what that names. The summary skips it.
	system := r.choose(ctx, inScope(all, "system"), true)
	clear(r.taken)
	clear(r.withheld)
	settings := slices.Concat(r.defaultFiles(), system, r.choose(ctx, inScope(all, "global"), true))

	// A workspace need not be a repository, so an error only means that it has no filters.
	own, _ := git.list(ctx, "-C", o.Workspace)
	for _, s := range inScope(own, "local") {
		r.noteFilter(s)
	}
	return Result{
		UserGit: wire.UserGit{Settings: r.requireFilters(settings), Warnings: r.warnings},
		Taken:   slices.Sorted(maps.Keys(r.taken)), Withheld: slices.Sorted(maps.Keys(r.withheld)),
	}
}

func (r *reader) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// defaultFiles returns the files that git reads where no setting names others.
func (r *reader) defaultFiles() (entries []wire.GitConfigEntry) {
	dir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git")
	for _, file := range []struct{ key, name string }{{"core.excludesfile", "ignore"}, {"core.attributesfile", "attributes"}} {
		path := filepath.Join(dir, file.name)
		if _, err := os.Stat(path); err == nil {
			entries = append(entries, r.file(file.key, path, true))
			r.taken[file.key] = true
		}
	}
	return entries
}

// choose returns the settings that come in. trusted is false if an agent could have included them.
func (r *reader) choose(ctx context.Context, settings []setting, trusted bool) (entries []wire.GitConfigEntry) {
	for _, s := range settings {
		trusted := trusted && !confine.MayChange(r.Writable, s.file)
		switch pattern := s.pattern(); {
		case pattern == "include.path":
			entries = append(entries, r.include(ctx, s, trusted)...)
		case pattern == "includeif.*.path":
			// The condition is kept for the sandbox's git, since it differs between repositories and branches.
			if included := r.include(ctx, s, trusted); len(included) > 0 {
				entries = append(entries, wire.GitConfigEntry{Key: "includeif." + r.condition(ctx, s) + ".path", Included: included})
			}
		case listed(fileKeys, pattern):
			entries = append(entries, r.file(s.key, r.expand(ctx, s.value), trusted))
			r.taken[s.key] = true
		case listed(commandKeys, pattern):
			r.noteFilter(s)
			if holdsCredential.MatchString(s.value) {
				r.warn("%s seems to hold a credential, so it does not come in and git fails on the files that need it", s.key)
				s.value = "echo 'sandgate: this command of your git settings holds a credential, so it is not in the sandbox' >&2; false"
			}
			entries = append(entries, wire.GitConfigEntry{Key: s.key, Value: s.value})
			r.taken[strings.TrimSuffix(s.key, filepath.Ext(s.key))] = true
		case listed(plainKeys, pattern), listed(nameKeys, pattern) && !r.OwnName, listed(emailKeys, pattern) && !r.OwnEmail:
			entries = append(entries, wire.GitConfigEntry{Key: s.key, Value: s.value})
			r.taken[s.key] = true
		case listed(withheldKeys, pattern):
			r.withheld[pattern] = true
		}
	}
	return entries
}

func (r *reader) include(ctx context.Context, s setting, trusted bool) []wire.GitConfigEntry {
	path := r.expand(ctx, s.value)
	if !filepath.IsAbs(path) {
		path = filepath.Dir(s.file) + "/" + path // Join would resolve .. without following symlinks.
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // Git skips a missing file too.
	}
	if r.includes++; r.includes > maxIncludes {
		if r.includes == maxIncludes+1 {
			r.warn("your git settings include more than %d files, so those from %s on do not come in", maxIncludes, path)
		}
		return nil
	}
	settings, err := r.git.listFile(ctx, path)
	if err != nil {
		r.warn("the git settings in %s do not come in: %v", path, err)
	}
	return r.choose(ctx, settings, trusted)
}

// condition returns the condition of an includeIf, without the ~/ or ./ that means something else in the sandbox.
func (r *reader) condition(ctx context.Context, s setting) string {
	kind, glob, _ := strings.Cut(s.subsection(), ":")
	if kind != "gitdir" && kind != "gitdir/i" {
		return s.subsection()
	}
	first, rest, _ := strings.Cut(glob, "/")
	var dir string
	switch {
	case first == ".":
		dir = filepath.Dir(realPath(s.file))
	case strings.HasPrefix(first, "~"):
		dir = realPath(r.expand(ctx, first))
	default:
		return s.subsection()
	}
	return kind + ":" + strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(dir) + "/" + rest
}

// expand has git expand a leading ~, ~user or %(prefix).
func (r *reader) expand(ctx context.Context, path string) string {
	if !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "%") {
		return path
	}
	expanded, err := r.git.run(ctx, "config", "--file", os.DevNull, "-z", "--type=path", "--default", path, "--get", "any.path")
	if err != nil {
		r.warn("a path in your git settings is left as it is: %v", err)
		return path
	}
	return strings.TrimSuffix(expanded, "\x00")
}

// file returns a setting with the content of the file that it names. If an agent could have chosen
// the file, the setting only has its path, which works if the sandbox sees the file anyway.
func (r *reader) file(key, path string, trusted bool) wire.GitConfigEntry {
	entry := wire.GitConfigEntry{Key: key}
	if !filepath.IsAbs(path) {
		entry.Value = path
		return entry
	}
	if !trusted || confine.MayChange(r.Writable, path) {
		entry.Value = realPath(path)
		return entry
	}
	info, err := os.Stat(path)
	switch {
	case err != nil, !info.Mode().IsRegular():
	case info.Size() > maxFileBytes:
		err = fmt.Errorf("%s is larger than %d bytes", path, maxFileBytes)
	default:
		entry.File, err = os.ReadFile(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.warn("%s does not come in: %v", key, err)
	}
	return entry
}

func (r *reader) noteFilter(s setting) {
	if strings.HasPrefix(s.pattern(), "filter.*.") && listed(commandKeys, s.pattern()) {
		r.filters[s.subsection()] = true
	}
}

// requireFilters makes git fail when a filter does, as when its program is not in the sandbox.
// Git would otherwise commit the unfiltered file. A required filter needs a command for each
// direction, so cat stands in for one that is not set.
func (r *reader) requireFilters(settings []wire.GitConfigEntry) []wire.GitConfigEntry {
	var defaults []wire.GitConfigEntry
	for _, name := range slices.Sorted(maps.Keys(r.filters)) {
		prefix := "filter." + name
		defaults = append(defaults,
			wire.GitConfigEntry{Key: prefix + ".clean", Value: "cat"},
			wire.GitConfigEntry{Key: prefix + ".smudge", Value: "cat"},
			wire.GitConfigEntry{Key: prefix + ".required", Value: "true"})
	}
	return append(defaults, settings...)
}

// realPath follows the symlinks in a path, if it exists.
func realPath(path string) string {
	if end, err := filepath.EvalSymlinks(path); err == nil {
		return end
	}
	return path
}
