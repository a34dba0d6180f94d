package wrap

import (
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/sandgate/sandgate/policy/internal/program"
)

func readEnv(c *program.Call, r *program.Report) {
	const split = "-S --split-string"
	flags := program.Flags{Value: "-u -C -a --unset --chdir --argv0 " + split, StopAtOperand: true, Abbreviated: true}
	p := flags.Parse(c.Args[1:])
	run := c.Command(p.Operands)
	if len(run.Args) > 0 && run.Args[0] == "-" {
		run.Args = run.Args[1:]
	}
	if dir, ok := p.Last("-C --chdir"); ok {
		run.Dir = program.Resolve(c.Dir, dir.Value)
	}
	if p.Has(split) {
		// The string may hold more options, so env reads it again.
		args := []word{c.Args[0]}
		for _, text := range p.Values(split) {
			args = append(args, splitString(text)...)
		}
		run.Args = append(args, run.Args...)
	} else {
		takeAssignments(&run)
	}
	r.ReadOnly = true
	if len(run.Args) > 0 {
		r.Output, r.Runs = "", append(r.Runs, run)
	}
}

func splitString(text word) []word {
	parser := &shellwords.Parser{}
	fields, err := parser.Parse(strings.ReplaceAll(string(text), `\_`, " "))
	words := make([]word, 0, len(fields)+1)
	for _, field := range fields {
		if strings.Contains(field, "${") {
			field = string(program.Unknown)
		}
		words = append(words, word(field))
	}
	if err != nil || parser.Position >= 0 { // it stops at a character that is special to a shell
		words = append(words, program.UnknownArgs)
	}
	return words
}
