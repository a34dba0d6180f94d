package readonly

import (
	"slices"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// IsReadHelper reports whether the process c is a decompressor that tar, rg or file uses as a filter.
func IsReadHelper(c *program.Call) bool {
	if !program.InList("gzip bzip2 lbzip2 xz zstd lz4 lzip brotli", c.Name()) {
		return false
	}
	p := program.Flags{}.Parse(c.Args[1:])
	return (len(p.Operands) == 0 || p.Has("-c --stdout")) && !p.Has("-o") &&
		slices.ContainsFunc(c.Ancestors(), func(above *program.Call) bool { return program.InList("tar rg file", above.Name()) })
}
