package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// maxReadInput bounds the input that read is followed through. More is unknown.
const maxReadInput = 4096

func (r *reader) readableInput() bool {
	return r.frame.unread && len(r.frame.stdin) <= maxReadInput && r.frame.stdin.Known() && r.spend(len(r.frame.stdin))
}

// read follows the builtin, whose result is known if it is the first to take from a constant input.
func (r *reader) read(args []word) {
	p := program.Flags{Value: "-a -d -i -n -N -p -t -u", Leading: true}.Parse(args)
	names := p.Operands
	array, toArray := p.Last("-a")
	if toArray {
		names = []word{array.Value}
	} else if len(names) == 0 {
		names = []word{"REPLY"}
	}
	r.forget(names)
	line, _, _ := r.frame.stdin.Cut("\n")
	if delimiter, ok := p.Last("-d"); ok {
		if line = r.frame.stdin; delimiter.Value != "" {
			return
		}
	}
	if !r.readableInput() || p.Has("-n -N -u") {
		return
	}
	if !p.Has("-r") {
		line = unescape(string(line), "")
	}
	separators := r.separators()
	blanks := strings.Map(func(c rune) rune {
		if strings.ContainsRune(defaultSeparators, c) {
			return c
		}
		return -1
	}, separators)
	var fields []word
	for rest := strings.Trim(string(line), blanks); rest != ""; {
		i := strings.IndexAny(rest, separators)
		if i < 0 || !toArray && len(fields) == len(names)-1 {
			fields = append(fields, word(rest))
			break
		}
		fields, rest = append(fields, word(rest[:i])), strings.TrimLeft(rest[i+1:], blanks)
	}
	if toArray {
		r.setArray(string(array.Value), fields)
		return
	}
	for i, name := range names {
		r.set(string(name), element(fields, i))
	}
}

func (r *reader) mapfile(args []word) {
	p := program.Flags{Value: "-d -n -O -s -u -C -c", Leading: true}.Parse(args)
	if callback, ok := p.Last("-C"); ok {
		r.script(callback.Value + " " + spread)
	}
	name := append(slices.Clone(p.Operands), "MAPFILE")[0]
	r.forget([]word{name})
	if len(p.Options) == 1 && p.Has("-t") && r.readableInput() {
		var lines []word
		for line := range strings.Lines(string(r.frame.stdin)) {
			lines = append(lines, word(strings.TrimSuffix(line, "\n")))
		}
		r.setArray(string(name), lines)
	}
}

// whileClause also takes each line of a constant input through a loop that reads it.
func (r *reader) whileClause(clause *syntax.WhileClause) {
	pass := func() { r.stmts(clause.Cond); r.stmts(clause.Do) }
	if r.readableInput() {
		if passes := r.frame.passes * (1 + strings.Count(string(r.frame.stdin), "\n")); passes <= maxLoopPasses {
			for line := range strings.Lines(string(r.frame.stdin)) {
				r.subshell(nil, func() {
					r.frame.stdin, r.frame.passes, r.frame.conditional = word(line), passes, true
					pass()
				})
			}
		}
	}
	r.repeat(pass)
	r.stmts(clause.Cond)
}
