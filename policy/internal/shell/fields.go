package shell

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// A fieldBuilder expands the parts of shell words, and splits the result into fields.
type fieldBuilder struct {
	r *reader
	// joined is set where nothing is split, so that the result is one text.
	joined bool

	done    []word
	current strings.Builder
	open    bool // a field has begun, though it may be empty
}

func (b *fieldBuilder) add(text word) {
	if b.r.checkSize(b.current.Len()+len(text)) && b.r.charge(len(text)) && b.r.hold(len(text)) {
		b.current.WriteString(string(text))
		b.open = true
	}
}

func (b *fieldBuilder) end() {
	if b.open && len(b.done) >= maxWords {
		b.r.fail(fmt.Errorf("%w: it has a command of more than %d words", ErrLimit, maxWords))
	}
	if b.open && b.r.charge(entryWork) && b.r.hold(wordMemory) {
		b.done = append(b.done, word(b.current.String()))
	}
	b.current.Reset()
	b.open = false
}

func (b *fieldBuilder) text() word { return program.OneWord(word(b.current.String())) }

// split adds the result of an expansion that is not quoted.
func (b *fieldBuilder) split(text word) {
	if b.joined {
		b.add(text)
		return
	}
	separators := b.r.separators()
	rest := string(splittable(text))
	for rest != "" && b.r.charge(1) {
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

func (b *fieldBuilder) unquoted(parts []syntax.WordPart) {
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
				b.add(splittable(unescape(text, "")))
			}
		case *syntax.SglQuoted:
			b.add(program.OneWord(singleQuoted(part)))
		case *syntax.DblQuoted:
			b.open = b.open || len(part.Parts) == 0
			b.quoted(part.Parts, "$`\\\"")
		case *syntax.ExtGlob:
			b.r.expandText(word(part.Pattern.Value))
			b.add(unknownArgs)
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
func (b *fieldBuilder) quoted(parts []syntax.WordPart, escapes string) {
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			b.add(program.OneWord(unescape(lit.Value, escapes)))
			continue
		}
		values := b.r.expansion(part)
		if p, ok := part.(*syntax.ParamExp); ok && selector(p) == "*" {
			values = []word{program.OneWord(program.Join(values, b.r.separators()[:min(1, len(b.r.separators()))]))}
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
func (b *fieldBuilder) between() {
	if b.joined {
		b.add(" ")
	} else {
		b.end()
	}
}
