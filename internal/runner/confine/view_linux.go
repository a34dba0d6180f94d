package confine

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
)

// A view is the part of the host's files that a local sandbox gets. Its paths
// exist and have no symlinks in them.
type view struct {
	Dir         string
	Read, Write []string
	// Links are the symlinks that lead to those paths, to be recreated in the sandbox.
	Links []symlink
	// UserHome is empty if the user has none.
	UserHome    string
	HostNetwork bool
	Git         *wire.GitMounts
	Gaps        []string
}

func newView(spec wire.Isolation, searchPath, home string) (*view, error) {
	v := &view{Dir: resolve(spec.Dir)[0], HostNetwork: spec.HostNetwork, Git: spec.Git}
	writable := resolve(spec.Write...)
	for i, path := range spec.Write {
		end, links, err := followTrustedLinks(path, writable)
		if err == nil && i > 0 {
			err = mkdirIfMissing(end)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot make a path writable: %w", err)
		}
		if exists(end) { // Setup reports a workspace that is missing.
			v.Write, v.Links = append(v.Write, end), append(v.Links, links...)
		}
	}

	hidden := resolve(spec.Hide...)
	for _, path := range spec.Read {
		if err := v.addReadable(path, hidden); err != nil {
			v.Gaps = append(v.Gaps, "an entry of local.readable is left out: "+err.Error())
		}
	}
	hidden = append(hidden, secretsIn("/etc")...)
	if home = filepath.Clean(home); filepath.IsAbs(home) && home != "/" {
		v.UserHome = home
	}
	for _, path := range programPaths(spec, searchPath, home, v.Write) {
		hide := hidden
		if end := resolve(path, home); v.UserHome != "" && within(end[0], end[1]) {
			hide = append(slices.Clip(hidden), end[1])
		}
		_ = v.addReadable(path, hide) // Most machines lack some of these.
	}
	v.Write = outermost(v.Write)
	v.Read = slices.DeleteFunc(outermost(v.Read), func(path string) bool { return withinAny(v.Write, path) })
	return v, nil
}

// programPaths returns what is readable for the sake of programs: the system, the toolchains and spec.Program.
func programPaths(spec wire.Isolation, searchPath, home string, writable []string) []string {
	return slices.Concat(strings.Fields(systemPaths), toolchains(fullPath(spec, searchPath), home, writable), namedProgram(spec.Program, home, writable))
}

// fullPath returns the PATH that commands get. The runner itself starts without spec.Path, since
// commands may be able to write there.
func fullPath(spec wire.Isolation, searchPath string) string {
	return strings.Join(append(slices.Clip(spec.Path), searchPath), ":")
}

// addReadable makes path readable in the sandbox, except for the hidden paths under it.
func (v *view) addReadable(path string, hidden []string) error {
	end, links, err := followTrustedLinks(path, v.Write)
	if err != nil {
		return err
	}
	if _, err := os.Stat(end); err != nil {
		return err
	}
	if withinAny(hidden, end) {
		return fmt.Errorf("%s belongs to the gateway", path)
	}
	v.Links = append(v.Links, links...)
	v.addReadableExcept(end, hidden)
	return nil
}

// addReadableExcept adds path, or its entries one by one if a hidden path is under it. Mounting over
// a hidden file would stop working when an editor replaced the file, and Landlock has no rules that
// deny.
func (v *view) addReadableExcept(path string, hidden []string) {
	if slices.Contains(hidden, path) {
		return
	}
	if !slices.ContainsFunc(hidden, func(h string) bool { return within(path, h) }) {
		v.Read = append(v.Read, path)
		return
	}
	entries, _ := os.ReadDir(path) // What cannot be listed stays out.
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if target, err := os.Readlink(child); err == nil {
			v.Links = append(v.Links, symlink{child, target})
		} else if entry.Type()&^fs.ModeDir == 0 {
			v.addReadableExcept(child, hidden)
		}
	}
}

// contains reports whether the host's path is visible in the sandbox.
func (v *view) contains(path string) bool { return withinAny(v.Read, path) || withinAny(v.Write, path) }

func (v *view) privateDir(name string) string { return filepath.Join(v.Dir, name) }

// outermost drops the paths that lie within others.
func outermost(paths []string) (kept []string) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !withinAny(kept, path) {
			kept = append(kept, path)
		}
	}
	return kept
}

// MayRead reports whether commands in a sandbox that is isolated by spec might be able to read path.
// It allows for a runner that started earlier, and changes nothing.
func MayRead(spec wire.Isolation, searchPath, home, path string) bool {
	end, hidden := resolve(path)[0], resolve(spec.Hide...)
	switch {
	case withinAny(hidden, end):
		return false
	case withinAny(resolve(slices.Concat(spec.Write, spec.Read)...), end):
		return true
	}
	// A directory with a hidden path in it is mounted entry by entry. So a private file in /etc beside a
	// hidden one was either skipped as a secret, or created after the mounts were made.
	besideHidden := slices.ContainsFunc(hidden, func(h string) bool { return within(filepath.Dir(end), h) })
	if info, err := os.Stat(end); err == nil && besideHidden && within("/etc", end) && info.Mode()&unix.S_IROTH == 0 {
		return false
	}
	return withinAny(resolve(programPaths(spec, searchPath, filepath.Clean(home), resolve(spec.Write...))...), end)
}
