package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// fields expands words into arguments, and follows the commands in them.
func (r *reader) fields(words []*syntax.Word) []word {
	b := builder{r: r, done: make([]word, 0, len(words))}
	for _, w := range words {
		if n := countBraces(w); n > maxBraces {
			r.value(w)
			b.done = append(b.done, spread)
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
				b.done = append(b.done, spread)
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
	b := builder{r: r, joined: true}
	b.unquoted(w.Parts)
	return b.text()
}

// effects follows the commands and assignments in arithmetic or a test.
func (r *reader) effects(node syntax.Node) {
	_, isTest := node.(*syntax.TestClause)
	operators := 0
	evaluate := func(operands ...syntax.TestExpr) {
		for _, x := range operands {
			if w, ok := x.(*syntax.Word); ok {
				r.subscripts(r.value(w))
			}
		}
	}
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			return true
		case *syntax.Word:
			if value := r.value(n); !isTest {
				r.subscripts(value)
			}
			return false
		case *syntax.BinaryTest:
			if program.Listed("-eq -ne -lt -le -gt -ge", n.Op.String()) {
				evaluate(n.X, n.Y)
				return false
			}
		case *syntax.UnaryTest:
			if n.Op == syntax.TsVarSet {
				evaluate(n.X)
				return false
			}
		case *syntax.BinaryArithm:
			if op := n.Op.String(); strings.HasSuffix(op, "=") && !program.Listed("== != <= >=", op) {
				r.forgetOperand(n.X)
			}
		case *syntax.UnaryArithm:
			if n.Op == syntax.Inc || n.Op == syntax.Dec {
				r.forgetOperand(n.X)
			}
		}
		if operators++; operators > maxOperators {
			r.tooDeep()
		}
		return r.spend(1)
	})
}

func (r *reader) forgetOperand(x syntax.ArithmExpr) {
	if w, ok := x.(*syntax.Word); ok {
		r.forget([]word{word(w.Lit())})
	}
}

// output follows a substitution, and returns what it prints.
func (r *reader) output(stmts []*syntax.Stmt) *capture {
	out := new(capture)
	r.subshell(out, func() {
		r.frame.conditional = false
		r.stmts(stmts)
	})
	return out
}

// oneWord returns w as it is once it can no longer be split.
func oneWord(w word) word {
	return word(strings.ReplaceAll(string(w), string(spread), string(unknown)))
}

// manyWords returns w as it is where the shell splits it.
func manyWords(w word) word {
	return word(strings.ReplaceAll(string(w), string(unknown), string(spread)))
}

// A builder gathers the parts of words into fields.
type builder struct {
	r *reader
	// joined is set where nothing is split, so that the result is one text.
	joined bool

	done    []word
	current strings.Builder
	open    bool // a field has begun, though it may be empty
}

func (b *builder) add(text word) {
	if b.r.fits(b.current.Len()+len(text)) && b.r.spend(len(text)) {
		b.current.WriteString(string(text))
		b.open = true
	}
}

func (b *builder) end() {
	if b.open && b.r.spend(entryWork) {
		b.done = append(b.done, word(b.current.String()))
	}
	b.current.Reset()
	b.open = false
}

func (b *builder) text() word { return oneWord(word(b.current.String())) }

// split adds the result of an expansion that is not quoted.
func (b *builder) split(text word) {
	if b.joined {
		b.add(text)
		return
	}
	separators := b.r.separators()
	rest := string(manyWords(text))
	for rest != "" && b.r.spend(1) {
		i := strings.IndexAny(rest, separators)
		if i < 0 {
			b.add(word(rest))
			return
		}
		if i > 0 {
			b.add(word(rest[:i]))
		}
		b.open = b.open || !strings.Contains(defaultSeparators, rest[i:i+1]) // a,,b has an empty field
		b.end()
		rest = rest[i+1:]
	}
}

func (b *builder) unquoted(parts []syntax.WordPart) {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if i == 0 && strings.HasPrefix(text, "~") {
				user, _, slash := strings.Cut(text[1:], "/")
				if home, ok := b.r.homeOf(user); ok && (slash || len(parts) == 1) {
					b.add(home)
					text = text[1+len(user):]
				}
			}
			if text != "" {
				b.add(manyWords(unescape(text, "")))
			}
		case *syntax.SglQuoted:
			b.add(oneWord(singleQuoted(part)))
		case *syntax.DblQuoted:
			b.open = b.open || len(part.Parts) == 0
			b.quoted(part.Parts, "$`\\\"")
		case *syntax.ExtGlob:
			b.r.expandText(word(part.Pattern.Value))
			b.add(spread)
		default:
			for j, value := range b.r.expansion(part) {
				if j > 0 {
					b.between()
				}
				b.split(value)
			}
		}
	}
}

// quoted adds parts that are in double quotes or a here-document, where a
// backslash escapes only the given characters.
func (b *builder) quoted(parts []syntax.WordPart, escapes string) {
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			b.add(oneWord(unescape(lit.Value, escapes)))
			continue
		}
		values := b.r.expansion(part)
		if p, ok := part.(*syntax.ParamExp); ok && selector(p) == "*" {
			values = []word{oneWord(program.Join(values, b.r.separators()[:min(1, len(b.r.separators()))]))}
		}
		for j, value := range values {
			if j > 0 {
				b.between()
			}
			b.add(value)
		}
	}
}

// between separates two elements of an array.
func (b *builder) between() {
	if b.joined {
		b.add(" ")
	} else {
		b.end()
	}
}

// expansion returns the value of a part that begins with $, ` or <(. Only an
// array or $@ has other than one element.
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
			return []word{oneWord(word(strings.TrimRight(string(text), "\n")))}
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
		r.effects(part)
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
