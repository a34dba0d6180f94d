package readonly

import (
	"slices"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// Helps reports whether the real process c is a decompressor that works as a
// filter for a program that reads archives.
func Helps(c *program.Call) bool {
	if !program.Listed("gzip bzip2 lbzip2 xz zstd lz4 lzip brotli", c.Name()) {
		return false
	}
	p := program.Flags{}.Parse(c.Args[1:])
	return (len(p.Operands) == 0 || p.Has("-c --stdout")) && !p.Has("-o") &&
		slices.ContainsFunc(c.Ancestors(), func(above *program.Call) bool { return program.Listed("tar rg file", above.Name()) })
}
