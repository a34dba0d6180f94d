package readonly

import (
	"regexp"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

func readSed(c *program.Call, r *program.Report) {
	p, ok := parse(c, program.Flags{Value: "-e -f -l --expression --file", OptionalValue: "-i", Bool: "--in-place", Abbreviated: true})
	scripts := p.Values("-e --expression")
	if len(scripts) == 0 && len(p.Operands) > 0 {
		scripts = p.Operands[:1]
	}
	script := program.Join(scripts, "\n")
	r.ReadOnly = ok && !p.Has("-i -f --in-place --file") && script.Known() && sedOnlyPrints(string(script))
}

// sedOnlyPrints reports whether a script is made of commands known not to
// write or run anything. The w and e commands and flags are not among them.
func sedOnlyPrints(script string) bool {
	for ok := true; ok; {
		if script = strings.TrimLeft(script, " \t\n;{}!,~+$0123456789IMpPdDgGhHnNlqQxzF="); script == "" {
			return true
		}
		command, rest := script[0], script[1:]
		switch {
		case command == '/':
			script, ok = skipDelimited(rest, '/', true)
		case (command == 's' || command == 'y') && rest != "":
			if script, ok = skipDelimited(rest[1:], rest[0], command == 's'); ok {
				script, ok = skipDelimited(script, rest[0], false)
				script = strings.TrimLeft(script, "gpiImM0123456789 \t")
			}
		case strings.IndexByte(":btT", command) >= 0: // a label
			script = strings.TrimLeft(rest, " \t")
			script = script[strings.IndexAny(script+";", "; \t\n}"):]
		case strings.IndexByte("#aic", command) >= 0: // text, to the end of the line
			_, script, _ = strings.Cut(rest, "\n")
		default:
			return false
		}
	}
	return false
}

// skipDelimited returns the text after the closing delimiter. In a regular
// expression, a delimiter inside brackets does not count.
func skipDelimited(text string, delimiter byte, isRegexp bool) (rest string, ok bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == delimiter:
			return text[i+1:], true
		case c == '\\':
			i++
		case c == '[' && isRegexp:
			bracket := bracketExpression.FindString(text[i:])
			if bracket == "" {
				return "", false
			}
			i += len(bracket) - 1
		}
	}
	return "", false
}

var (
	bracketExpression = regexp.MustCompile(`^\[\^?\]?(\[:\w+:\]|\[[.=].[.=]\]|[^\]])*\]`)
	// awkText is a comment, a string, or a regular expression where no division could stand.
	awkText = regexp.MustCompile(`#.*|"(\\.|[^"\\\n])*"|(^|[~(,{};&!]|\|\|)\s*/(\\.|[^/"\\\n])*/`)
	// awkEffect is a command, a pipe, an extension or a redirected print.
	awkEffect = regexp.MustCompile(`system|[|@]|print[^;}]*>`)
)

func readAwk(c *program.Call, r *program.Report) {
	p := program.Flags{Value: "-F -v", StopAtOperand: true}.Parse(c.Args[1:])
	for _, o := range p.Options {
		if !program.InList("-F -v", o.Name) || o.Value.Has(program.UnknownArgs) {
			return
		}
	}
	if len(p.Operands) == 0 || !p.Operands[0].Known() {
		return
	}
	code := awkText.ReplaceAllString(string(p.Operands[0]), " ")
	// A remaining slash may start a regular expression in which a quote or # hid
	// code, so use the whole text.
	if strings.Contains(code, "/") {
		code = strings.NewReplacer(";", " ", "}", " ").Replace(string(p.Operands[0]))
	}
	r.ReadOnly = !awkEffect.MatchString(strings.ReplaceAll(code, "||", " "))
}
