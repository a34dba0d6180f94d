package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// fields expands words into arguments, and follows the commands in them.
func (r *reader) fields(words []*syntax.Word) []word {
	b := fieldBuilder{r: r, done: make([]word, 0, min(len(words), maxWords))}
	for _, w := range words {
		if r.err != nil {
			break
		}
		if n := countBraces(w); n > maxBraces {
			r.value(w)
			b.done = append(b.done, unknownArgs)
			continue
		}
		braced := *w // SplitBraces changes its argument, and a loop comes here again
		if !syntax.SplitBraces(&braced) {
			b.unquoted(w.Parts)
			b.end()
			continue
		}
		count := 0
		for each, err := range expand.BracesSeq(nil, &braced) {
			if count++; err != nil || count > maxBraceWords || r.err != nil {
				r.value(w)
				b.done = append(b.done, unknownArgs)
				break
			}
			b.unquoted(each.Parts)
			b.end()
		}
	}
	return b.done
}

func countBraces(w *syntax.Word) (n int) {
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			n += strings.Count(lit.Value, "{")
		}
	}
	return n
}

// value expands a word where the shell does not split, as in an assignment.
func (r *reader) value(w *syntax.Word) word {
	if w == nil {
		return ""
	}
	b := fieldBuilder{r: r, joined: true}
	b.unquoted(w.Parts)
	return b.text()
}

// walkExpr follows the commands and assignments in an arithmetic or [[ ]] expression.
func (r *reader) walkExpr(node syntax.Node) {
	_, isTest := node.(*syntax.TestClause)
	operators := 0
	evaluate := func(operands ...syntax.TestExpr) {
		for _, x := range operands {
			if w, ok := x.(*syntax.Word); ok {
				r.expandSubscripts(r.value(w))
			}
		}
	}
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			return true
		case *syntax.Word:
			if value := r.value(n); !isTest {
				r.expandSubscripts(value)
			}
			return false
		case *syntax.BinaryTest:
			if program.InList("-eq -ne -lt -le -gt -ge", n.Op.String()) {
				evaluate(n.X, n.Y)
				return false
			}
		case *syntax.UnaryTest:
			if n.Op == syntax.TsVarSet {
				evaluate(n.X)
				return false
			}
		case *syntax.BinaryArithm:
			if op := n.Op.String(); strings.HasSuffix(op, "=") && !program.InList("== != <= >=", op) {
				r.markOperandUnknown(n.X)
			}
		case *syntax.UnaryArithm:
			if n.Op == syntax.Inc || n.Op == syntax.Dec {
				r.markOperandUnknown(n.X)
			}
		}
		if operators++; operators > maxOperators {
			r.tooDeep()
		}
		return r.charge(1)
	})
}

func (r *reader) markOperandUnknown(x syntax.ArithmExpr) {
	if w, ok := x.(*syntax.Word); ok {
		r.markUnknown([]word{word(w.Lit())})
	}
}

// output follows a substitution, and returns what it prints.
func (r *reader) output(stmts []*syntax.Stmt) *capture {
	out, before := new(capture), r.state
	r.subshell(out, func() {
		r.frame.conditional = false
		r.stmts(stmts)
	})
	r.reclaim(before)
	return out
}

// splittable returns w as if it were unquoted: each unknown part may become several words.
func splittable(w word) word {
	return word(strings.ReplaceAll(string(w), string(unknown), string(unknownArgs)))
}

// expansion returns the value of a part that begins with $, ` or <(. The result
// has one element, except for an array or $@.
func (r *reader) expansion(part syntax.WordPart) []word {
	if !r.enter() {
		return nil
	}
	defer r.leave()
	switch part := part.(type) {
	case *syntax.ParamExp:
		return r.parameter(part)
	case *syntax.CmdSubst:
		out := r.output(part.Stmts)
		if text := word(out.text.String()); !out.inexact && !onlyRedirects(part.Stmts) {
			return []word{program.OneWord(word(strings.TrimRight(string(text), "\n")))}
		}
	case *syntax.ProcSubst:
		stdin := r.frame.stdin
		if part.Op == syntax.CmdOut {
			r.frame.stdin += unknown // as from tee
		}
		text := word(r.output(part.Stmts).text.String())
		r.frame.stdin = stdin
		return []word{r.pipe(text)}
	default:
		r.walkExpr(part)
	}
	return []word{unknown}
}

// onlyRedirects recognises $(<file), which prints the file.
func onlyRedirects(stmts []*syntax.Stmt) bool { return len(stmts) == 1 && stmts[0].Cmd == nil }

func singleQuoted(part *syntax.SglQuoted) word {
	if !part.Dollar {
		return word(part.Value)
	}
	text, err := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{part}})
	if err != nil {
		return unknown
	}
	return word(text)
}

// unescape removes the backslash before each of the given characters, or before
// any character if none is given.
func unescape(text, escapes string) word {
	if !strings.Contains(text, `\`) {
		return word(text)
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapes == "" || strings.IndexByte(escapes, text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return word(b.String())
}
