package wrap

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// maxInput bounds the input that xargs is followed through. More is unknown.
const maxInput = 1024

func readXargs(c *program.Call, r *program.Report) {
	p := program.Flags{
		Value:    "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var",
		Attached: "-i -l -e", Plain: "--replace --null", Leading: true, Abbreviated: true,
	}.Parse(c.Args[1:])
	r.ReadOnly = true
	if len(p.Operands) == 0 {
		return
	}
	input := c.Stdin
	if len(input) > maxInput || !input.Known() || strings.ContainsAny(string(input), `'"\`) ||
		p.Has("-a -d -0 -E -e --arg-file --delimiter --null") {
		input = program.Spread
	}
	start := func(args []word) {
		run := c.Command(args)
		run.Stdin = ""
		r.Runs = append(r.Runs, run)
	}
	if o, ok := p.Last("-I -i --replace"); ok {
		if input == program.Spread || strings.TrimSpace(string(input)) == "" {
			input = program.Unknown
		}
		for line := range strings.Lines(string(input)) {
			start(replace(p.Operands, cmp.Or(o.Value, "{}"), word(strings.TrimSpace(line))))
		}
		return
	}
	args := slices.Clone(p.Operands)
	for item := range strings.FieldsSeq(string(input)) {
		args = append(args, word(item))
	}
	start(args)
	if len(args) > len(p.Operands)+1 && p.Has("-n -L -l -s --max-args --max-lines --max-chars") {
		start(append(slices.Clone(p.Operands), program.Spread)) // the later batches
	}
}

func readFind(c *program.Call, r *program.Report) {
	args := c.Args[1:]
	for i := 0; i < len(args); i++ {
		if !program.Listed("-exec -execdir -ok -okdir", args[i]) {
			continue
		}
		end := i + 1
		for end < len(args) && args[end] != ";" && (args[end] != "+" || args[end-1] != "{}") {
			end++
		}
		run := c.Command(replace(args[i+1:end], "{}", program.Unknown))
		if args[i].Has("dir") {
			run.Dir = program.Unknown
		}
		r.Runs, i = append(r.Runs, run), end
	}
}

func replace(args []word, placeholder, with word) []word {
	replaced := make([]word, len(args))
	for i, arg := range args {
		value := with
		if len(arg) > maxInput {
			value = program.Unknown
		}
		replaced[i] = word(strings.ReplaceAll(string(arg), string(placeholder), string(value)))
	}
	return replaced
}
