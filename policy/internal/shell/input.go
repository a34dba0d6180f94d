package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// maxReadInput is the longest stdin that read and mapfile are evaluated on. Longer input is unknown.
const maxReadInput = 4096

func (r *reader) readableInput() bool {
	return r.frame.stdinUntouched && len(r.frame.stdin) <= maxReadInput && r.frame.stdin.Known() && r.charge(len(r.frame.stdin))
}

// read handles the read builtin. Its result is known only if stdin is constant and still unread.
func (r *reader) read(args []word) {
	p := program.Flags{Value: "-a -d -i -n -N -p -t -u", StopAtOperand: true}.Parse(args)
	names := p.Operands
	array, toArray := p.Last("-a")
	if toArray {
		names = []word{array.Value}
	} else if len(names) == 0 {
		names = []word{"REPLY"}
	}
	r.markUnknown(names)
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
	p := program.Flags{Value: "-d -n -O -s -u -C -c", StopAtOperand: true}.Parse(args)
	if callback, ok := p.Last("-C"); ok {
		r.script(callback.Value + " " + unknownArgs)
	}
	name := append(slices.Clone(p.Operands), "MAPFILE")[0]
	r.markUnknown([]word{name})
	if len(p.Options) == 1 && p.Has("-t") && r.readableInput() {
		var lines []word
		for line := range strings.Lines(string(r.frame.stdin)) {
			lines = append(lines, word(strings.TrimSuffix(line, "\n")))
		}
		r.setArray(string(name), lines)
	}
}

// whileClause follows a while loop. If stdin is constant, it also checks one pass for each line.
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
