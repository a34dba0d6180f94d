package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
)

// MayShow reports whether a runner that isolates itself by spec, now or
// earlier, may let its commands read path. It changes nothing.
func MayShow(spec wire.Isolation, searchPath, home, path string) bool {
	end, hidden := resolve(path)[0], resolve(spec.Hide...)
	switch {
	case withinAny(hidden, end):
		return false
	case withinAny(resolve(slices.Concat(spec.Write, spec.Read)...), end):
		return true
	}
	// A directory that holds something hidden is shown entry by entry. So a secret
	// in /etc was either left out of it, or came too late to be among them.
	besideHidden := slices.ContainsFunc(hidden, func(h string) bool { return within(filepath.Dir(end), h) })
	if info, err := os.Stat(end); err == nil && besideHidden && within("/etc", end) && info.Mode()&unix.S_IROTH == 0 {
		return false
	}
	return withinAny(resolve(append(strings.Fields(systemPaths), toolchains(searchPath, filepath.Clean(home))...)...), end)
}
