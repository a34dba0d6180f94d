package shell

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Memory is estimated from the text, so a script's verdict does not depend on what else is running.
const (
	maxMemory = 56 << 20 // the garbage collector may double it
	maxWords  = 200_000  // in one command or array

	wordMemory     = 32
	variableMemory = 64
	// Up to this size, a source is priced as if all of it were code.
	maxUnmetered = 16 << 10
)

// hold counts memory that may be in use until the reading ends, and reports whether it can continue.
func (r *reader) hold(size int) bool {
	r.held += size
	return r.hasRoom(0)
}

// hasRoom checks that size more bytes could be used for a moment.
func (r *reader) hasRoom(size int) bool {
	if r.held+r.trees+size > maxMemory && r.err == nil {
		r.err = fmt.Errorf("%w: its commands, words and text need more than %d MiB of memory", ErrLimit, maxMemory>>20)
	}
	return r.err == nil
}

// releaseTrees takes the count of syntax trees back to an earlier one, unless
// a function was defined since, which keeps its tree.
func (r *reader) releaseTrees(trees, functions int) {
	if len(r.functions) == functions {
		r.trees = trees
	}
}

// keep is like fork, for a state that goes in a list.
func (r *reader) keep() state {
	if r.state.ownsEnv {
		r.hold(variableMemory * len(r.state.env))
	}
	if r.state.ownsVars {
		r.hold(variableMemory * len(r.state.vars))
	}
	return r.fork()
}

// checkCaller ends the reading if nobody is waiting for it, and reports whether it can continue.
func (r *reader) checkCaller() bool {
	if r.ctx.Err() != nil {
		r.fail(context.Cause(r.ctx))
	}
	return r.err == nil
}

// treeSize estimates the bytes of the syntax nodes that the parser makes for code.
func treeSize(code string) (size int) {
	var previous byte
	for i := range len(code) {
		switch c := code[i]; {
		case c >= 'a' && c <= 'z', c >= 'A' && c <= 'Z', c >= '0' && c <= '9', c == '_', c >= 0x80:
		case c == ' ', c == '\t':
			if previous > ' ' {
				size += 100
			}
		case c == '|', c == '&':
			size += 450
		case c == ';', c == '\n', c == '(', c == '`', c == '$', c == '<', c == '>':
			size += 300
		default:
			size += 120
		}
		previous = code[i]
	}
	return size
}

// A meteredSource feeds the parser, and stops it once its tree would be too large. The parser
// has no limit of its own, and one statement can hold a whole script.
type meteredSource struct {
	r          *reader
	rest, last string // what is still to be read, and the piece that was read last
	// literal is the parser's buffer for the word, comment or here-document that it is in. Text that
	// went there made no nodes. No exported name tells that, so the buffer's length is read by reflection.
	literal reflect.Value
}

// meter returns source for parser to read, and counts the tree that results.
func (r *reader) meter(source string, parser *syntax.Parser) io.Reader {
	if len(source) <= maxUnmetered {
		r.trees += treeSize(source)
		return strings.NewReader(source)
	}
	return &meteredSource{r: r, rest: source, literal: reflect.ValueOf(parser).Elem().FieldByName("litBs")}
}

func (m *meteredSource) Read(p []byte) (int, error) {
	literal := m.literal.Len()
	m.r.trees += len(m.last) + treeSize(m.last[:max(0, len(m.last)-literal)])
	m.last = ""
	if !m.r.hasRoom(0) || !m.r.checkCaller() {
		return 0, m.r.err
	}
	if m.rest == "" {
		return 0, io.EOF
	}
	// Pieces are short outside a long literal, so that little text is priced as code. They
	// end after a blank where they can, since the parser looks ahead only within an operator or an escape.
	limit := min(len(p), len(m.rest))
	n := min(limit, 2+literal/16)
	for n < limit && m.rest[n-1] != ' ' && m.rest[n-1] != '\n' {
		n++
	}
	m.last, m.rest = m.rest[:n], m.rest[n:]
	return copy(p, m.last), nil
}
