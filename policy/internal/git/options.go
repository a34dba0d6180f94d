package git

import (
	"slices"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// enabled reports whether one of the options in on was given after any in off.
func enabled(p program.Parsed, on, off string) bool {
	o, given := p.Last(on + " " + off)
	return given && program.InList(on, o.Name)
}

// wantsHelp reports whether git would print its usage and stop.
func wantsHelp(p program.Parsed) bool { return p.Has("-h --help") }

func hasUnknownOption(p program.Parsed) bool {
	return slices.ContainsFunc(p.Options, func(o program.Option) bool { return !word(o.Name).Known() })
}

// operand returns the i-th operand, or nothing.
func operand(p program.Parsed, i int) word {
	if i < len(p.Operands) {
		return p.Operands[i]
	}
	return ""
}

// operandsAfter returns the operands that follow the first n.
func operandsAfter(p program.Parsed, n int) []word { return p.Operands[min(n, len(p.Operands)):] }
