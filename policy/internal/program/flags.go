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
	// Attached lists the short options whose value is optional and so attached.
	Attached string
	// Plain lists the long options without a value whose abbreviations matter.
	Plain string
	// Abbreviated is set if a long option may be cut short.
	Abbreviated bool
	// Leading is set if the first operand ends the options.
	Leading bool
}

// An Option is one option as the program will see it: alone and in full.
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
		if isOperand && f.Leading {
			p.Operands = args
			break
		}
		switch arg := next(); {
		case isOperand:
			p.Operands = append(p.Operands, arg)
		case arg == "--":
			p.Operands = append(p.Operands, args...)
			return p
		case arg.HasPrefix("--") || Listed(f.Value, string(arg)):
			short, value, attached := arg.Cut("=")
			name := f.inFull(string(short))
			if !attached && Listed(f.Value, name) {
				value = next()
			}
			p.Options = append(p.Options, Option{name, value})
		default:
			for i, letter := range arg[1:] {
				o := Option{Name: "-" + string(letter)}
				takesValue := Listed(f.Value, o.Name)
				if !takesValue && !Listed(f.Attached, o.Name) {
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

// inFull completes an abbreviation. The program refuses an ambiguous one, so
// which match is taken does not matter.
func (f Flags) inFull(name string) string {
	if !f.Abbreviated || Listed(f.Plain, name) || Listed(f.Value, name) {
		return name
	}
	for _, list := range []string{f.Plain, f.Value} {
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
	return slices.ContainsFunc(p.Options, func(o Option) bool { return Listed(names, o.Name) })
}

// Last returns the last option given of those in the space-separated list.
func (p Parsed) Last(names string) (Option, bool) {
	for _, o := range slices.Backward(p.Options) {
		if Listed(names, o.Name) {
			return o, true
		}
	}
	return Option{}, false
}

// Values returns the value of every option given of those in the space-separated list.
func (p Parsed) Values(names string) (values []Word) {
	for _, o := range p.Options {
		if Listed(names, o.Name) {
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

// Listed reports whether name is in the space-separated list.
func Listed[S ~string](list string, name S) bool {
	for item := range strings.SplitSeq(list, " ") {
		if item == string(name) {
			return item != ""
		}
	}
	return false
}
