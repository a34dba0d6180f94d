package files

import (
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

func readChmod(c *program.Call, r *program.Report) {
	if p := (program.Flags{}).Parse(c.Args[1:]); len(p.Operands) > 0 && !p.Has("--reference") {
		setMode(c, r, p.Operands[0], p.Operands[1:]...)
	}
}

func readMkdir(c *program.Call, r *program.Report) {
	p := program.Flags{Value: "-m --mode", Abbreviated: true}.Parse(c.Args[1:])
	if o, ok := p.Last("-m --mode"); ok {
		setMode(c, r, o.Value, p.Operands...)
	}
}

// setMode reports a change of mode. If names is empty, the files could be anywhere.
func setMode(c *program.Call, r *program.Report, mode word, names ...word) {
	scratch := len(names) > 0 && !c.Remote
	for _, name := range names {
		scratch = scratch && c.Sandbox.IsScratch(program.Resolve(c.Dir, name))
	}
	r.Add(fact.Chmod{Mode: mode.String(), OpenToAll: isOpenToAll(string(mode)), Scratch: scratch})
}

// isOpenToAll reports whether mode results in 777, whatever the mode was before. A mode with
// the sticky bit does not count, since that is normal for a shared directory such as /tmp.
func isOpenToAll(mode string) bool {
	if bits, err := strconv.ParseUint(strings.TrimLeft(mode, "+="), 8, 32); err == nil {
		return bits&0o1777 == 0o777
	}
	granted, sticky := 0, false
	for clause := range strings.SplitSeq(mode, ",") {
		who, operator := 0, rune(0)
		for _, letter := range clause {
			switch {
			case strings.ContainsRune("+-=", letter):
				if operator = letter; letter == '=' {
					granted &^= who
				}
			case operator == 0:
				who |= classBits(letter)
			case letter == 't':
				sticky = operator != '-'
			case operator == '-':
				granted &^= who & permissionBits(letter, granted)
			default:
				granted |= who & permissionBits(letter, granted)
			}
		}
	}
	return granted == 0o777 && !sticky
}

func classBits(letter rune) int {
	if i := strings.IndexRune("ogu", letter); i >= 0 {
		return 7 << (3 * i)
	}
	if letter == 'a' {
		return 0o777
	}
	return 0
}

// permissionBits returns the bits of a permission letter, repeated for user, group and
// others. The letters u, g and o, as in g=u, stand for the bits that this class already has.
func permissionBits(letter rune, granted int) int {
	if i := strings.IndexRune("ogu", letter); i >= 0 {
		return (granted >> (3 * i) & 7) * 0o111
	}
	if letter == 'X' {
		letter = 'x'
	}
	if i := strings.IndexRune("xwr", letter); i >= 0 {
		return 0o111 << i
	}
	return 0
}
