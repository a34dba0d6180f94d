package program

import (
	"iter"
	"maps"
	"strings"
)

// IsPrefixed reports whether a variable belongs to a family that readers search by prefix.
func IsPrefixed(name string) bool {
	return strings.HasPrefix(name, "GIT_") || strings.HasPrefix(name, "LD_") ||
		strings.HasPrefix(name, "DYLD_") || strings.HasPrefix(name, "BASH_FUNC_")
}

// PrefixedEnv yields the variables of c for which [IsPrefixed] holds. Readers look the others up by
// name: a walk through all of Env for each command would make a script's cost quadratic.
func (c *Call) PrefixedEnv() iter.Seq2[string, Word] {
	return func(yield func(string, Word) bool) {
		names := maps.Keys(c.Env)
		if c.PrefixedNames != nil {
			names = maps.Keys(c.PrefixedNames)
		}
		for name := range names {
			if value, set := c.Env[name]; set && IsPrefixed(name) && !yield(name, value) {
				return
			}
		}
	}
}
