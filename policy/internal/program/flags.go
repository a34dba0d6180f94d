package program

import (
	"slices"
	"strings"
)

// Flags describes a program's options in the manner of getopt. Each list is
// space-separated, with the dashes. An option that is not listed takes no value.
type Flags struct {
	// Value lists the options that take a value, attached or as the next word.
	Value string
	// OptionalValue lists the short options whose value is optional, and so must be attached.
	OptionalValue string
	// Bool lists the long options without a value whose abbreviations must be recognized.
	Bool string
	// Abbreviated is set if a long option may be cut short.
	Abbreviated bool
	// StopAtOperand is set if the first operand ends the options.
	StopAtOperand bool
}

// An Option is one option, split from any group such as -rf and with its abbreviation expanded.
type Option struct {
	Name  string
	Value Word
}

// Parsed is an argument list split into options and operands. A word that
// begins with something unknown is an operand.
type Parsed struct {
	Options  []Option
	Operands []Word
}

// Parse splits args, which do not include the program.
func (f Flags) Parse(args []Word) Parsed {
	var p Parsed
	next := func() (value Word) {
		if len(args) > 0 {
			value, args = args[0], args[1:]
		}
		return value
	}
	for len(args) > 0 {
		isOperand := !args[0].HasPrefix("-") || args[0] == "-"
		if isOperand && f.StopAtOperand {
			p.Operands = args
			break
		}
		switch arg := next(); {
		case isOperand:
			p.Operands = append(p.Operands, arg)
		case arg == "--":
			p.Operands = append(p.Operands, args...)
			return p
		case arg.HasPrefix("--") || InList(f.Value, string(arg)):
			short, value, attached := arg.Cut("=")
			name := f.unabbreviate(string(short))
			if !attached && InList(f.Value, name) {
				value = next()
			}
			p.Options = append(p.Options, Option{name, value})
		default:
			for i, letter := range arg[1:] {
				o := Option{Name: "-" + string(letter)}
				takesValue := InList(f.Value, o.Name)
				if !takesValue && !InList(f.OptionalValue, o.Name) {
					p.Options = append(p.Options, o)
					continue
				}
				if o.Value = arg[i+2:]; o.Value == "" && takesValue {
					o.Value = next()
				}
				p.Options = append(p.Options, o)
				break
			}
		}
	}
	return p
}

// unabbreviate returns the full name of a long option. It takes the first match,
// which is safe because the program itself refuses an ambiguous abbreviation.
func (f Flags) unabbreviate(name string) string {
	if !f.Abbreviated || InList(f.Bool, name) || InList(f.Value, name) {
		return name
	}
	for _, list := range []string{f.Bool, f.Value} {
		for full := range strings.FieldsSeq(list) {
			if strings.HasPrefix(full, name) {
				return full
			}
		}
	}
	return name
}

// Has reports whether any option in the space-separated list was given.
func (p Parsed) Has(names string) bool {
	return slices.ContainsFunc(p.Options, func(o Option) bool { return InList(names, o.Name) })
}

// Last returns the last option given of those in the space-separated list.
func (p Parsed) Last(names string) (Option, bool) {
	for _, o := range slices.Backward(p.Options) {
		if InList(names, o.Name) {
			return o, true
		}
	}
	return Option{}, false
}

// Values returns the value of every option given of those in the space-separated list.
func (p Parsed) Values(names string) (values []Word) {
	for _, o := range p.Options {
		if InList(names, o.Name) {
			values = append(values, o.Value)
		}
	}
	return values
}

// ValueOr returns the value of the option that [Parsed.Last] finds, or fallback if there is none.
func (p Parsed) ValueOr(names string, fallback Word) Word {
	if o, ok := p.Last(names); ok {
		return o.Value
	}
	return fallback
}

// InList reports whether name is in the space-separated list.
func InList[S ~string](list string, name S) bool {
	for item := range strings.SplitSeq(list, " ") {
		if item == string(name) {
			return item != ""
		}
	}
	return false
}
