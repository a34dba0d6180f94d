package wrap

import (
	"encoding/base64"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// maxOutput bounds what is built from repeated inputs. The rest is unknown.
const maxOutput = 16 << 20

// registerOutput adds the programs whose output can be computed from their arguments and input.
func registerOutput(t *program.Table) {
	add := func(names string, output func(*program.Call) word) {
		t.Add(names, func(c *program.Call, r *program.Report) {
			if c.WantOutput {
				r.Output = output(c)
			}
		})
	}
	add(": true false test [ cd eval shift sleep return break continue exit", func(*program.Call) word { return "" })
	add("pwd", func(c *program.Call) word { return c.Dir + "\n" })
	add("tee", func(c *program.Call) word { return c.Stdin })
	add("mktemp", tempDirectory)
	add("echo", echo)
	add("printf", printf)
	add("cat", cat)
	add("base64", decodeBase64)
	add("rev", filter(reverseChars))
	add("tac", filter(reverseLines))
	add("xxd", filter(decodeHex))
	add("tr", filter(translate))
	add("head", filter(headOrTail(false)))
	add("tail", filter(headOrTail(true)))
}

// tempDirectory returns the output of "mktemp -d" if that is inside the
// sandbox's private $TMPDIR. The template stands in for the random name.
func tempDirectory(c *program.Call) word {
	p := program.Flags{Value: "-p --suffix", Bool: "--directory --tmpdir", Abbreviated: true}.Parse(c.Args[1:])
	temp, set := c.Env["TMPDIR"]
	if !set {
		temp = word(c.Sandbox.TempDir)
	}
	dir, template := temp, word("tmp.XXXXXXXXXX")
	if len(p.Operands) > 0 {
		if template = p.Operands[0]; !p.Has("-t -p --tmpdir") {
			dir = c.Dir
		}
	}
	if o, _ := p.Last("-p --tmpdir"); o.Value != "" {
		dir = program.Resolve(c.Dir, o.Value)
	}
	made := program.Resolve(dir, template)
	if c.Remote || !p.Has("-d --directory") || !template.Has("XXX") || !c.Sandbox.IsScratch(made) {
		return program.Unknown
	}
	return made + "\n"
}

// echo returns the output of echo, which decodes escapes with -e, and always in dash.
func echo(c *program.Call) word {
	args, options := c.Args[1:], ""
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(string(args[0][1:]), "neE") == "" {
		options, args = options+string(args[0]), args[1:]
	}
	text := program.Join(args, " ")
	if text.Has(`\`) && (c.Dash || strings.Contains(options, "e")) {
		text = format("%b", []word{text})
	}
	if !strings.Contains(options, "n") {
		text += "\n"
	}
	return text
}

func printf(c *program.Call) word {
	p := program.Flags{Value: "-v", StopAtOperand: true}.Parse(c.Args[1:])
	if len(p.Options) > 0 || len(p.Operands) == 0 {
		return program.Unknown
	}
	return format(p.Operands[0], p.Operands[1:])
}

func format(layout word, words []word) word {
	args := make([]string, len(words))
	for i, w := range words {
		args[i] = string(w)
	}
	if layout == "%q" || layout == "%q " {
		for i, w := range words {
			args[i] = string(w.Quoted())
		}
		layout = "%s" + layout[2:]
	}
	if hasLargeWidth(string(layout)) {
		return program.Unknown
	}
	var out strings.Builder
	for out.Len() < maxOutput {
		text, used, err := expand.Format(&expand.Config{}, string(layout), args)
		if err != nil {
			break
		}
		out.WriteString(text)
		if args = args[used:]; used == 0 || len(args) == 0 {
			return word(out.String())
		}
	}
	return word(out.String()) + program.Unknown
}

// hasLargeWidth reports whether a conversion could pad to any size.
func hasLargeWidth(layout string) bool {
	for _, rest, found := strings.Cut(layout, "%"); found; _, rest, found = strings.Cut(rest, "%") {
		spec := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789.*+-# "))]
		if strings.Contains(spec, "*") || len(strings.TrimLeft(spec, "+-# ")) > 3 {
			return true
		}
	}
	return false
}

func cat(c *program.Call) word {
	p := program.Flags{}.Parse(c.Args[1:])
	if len(p.Options) > 0 {
		return program.Unknown
	}
	if len(p.Operands) == 0 {
		return c.Stdin
	}
	var out strings.Builder
	for _, name := range p.Operands {
		if out.Len() > maxOutput {
			return word(out.String()) + program.Unknown
		}
		out.WriteString(string(c.Open(name)))
	}
	return word(out.String())
}

func decodeBase64(c *program.Call) word {
	p := program.Flags{Value: "-w --wrap", Bool: "--decode", Abbreviated: true}.Parse(c.Args[1:])
	input := c.Stdin
	if len(p.Operands) > 0 {
		input = c.Open(p.Operands[0])
	}
	if !p.Has("-d -D --decode") {
		if len(input) > 57 || !input.Known() { // more than one line of output
			return program.Unknown
		}
		return word(base64.StdEncoding.EncodeToString([]byte(input))) + "\n"
	}
	if input.Has(program.PendingStdin) {
		return program.PendingStdin
	}
	// Like the program, this gives what it decoded before any bad byte.
	decoded, err := base64.StdEncoding.DecodeString(string(input))
	if err != nil {
		decoded, _ = base64.RawStdEncoding.DecodeString(strings.ReplaceAll(string(input), "=", ""))
		return word(decoded) + "\n" + program.Unknown
	}
	return word(decoded)
}
