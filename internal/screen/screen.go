// Package screen reduces a program's output to the text that a terminal would
// finally show: colours go, and of a progress bar only the last frame is left.
//
// It is not a terminal emulator. Its lines have no width, so it never wraps or
// pads them, tabs stay tabs, and clearing the whole screen erases nothing.
package screen

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"
)

const (
	// window is how many bytes at the end of the output can still be overwritten.
	window = 16 << 10
	// maxSequence bounds an escape sequence, so that one with no end hides little.
	maxSequence = 4 << 10
	escape      = '\x1b'
)

// A Writer passes on text once it can no longer be overwritten, and the rest at Flush.
type Writer struct {
	to io.Writer
	// text is not yet passed on, and cursor is an offset in it.
	text   []byte
	cursor int
	// sequence is the escape sequence that is being read, or empty.
	sequence []byte
}

// NewWriter returns a Writer that passes on to w.
func NewWriter(w io.Writer) *Writer { return &Writer{to: w} }

func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := 1
		switch {
		case len(w.sequence) > 0 && rest[0] != '\n' || rest[0] == escape:
			w.continueSequence(rest[0])
		case rest[0] == '\r':
			w.cursor = w.lineStart()
		case rest[0] == '\b':
			w.moveLeft()
		default:
			n, w.sequence = plainLen(rest), w.sequence[:0]
			w.print(rest[:n])
		}
		rest = rest[n:]
		if len(w.text) > 2*window {
			if err := w.pass(len(w.text) - window); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// plainLen returns how many bytes at the start of p only print or start a new line.
func plainLen(p []byte) int {
	p = p[:min(len(p), 1<<10)] // Each search is fast, but may go far past where another would stop.
	for _, control := range []byte{escape, '\r', '\b'} {
		if i := bytes.IndexByte(p, control); i >= 0 {
			p = p[:i]
		}
	}
	return len(p)
}

// Pending returns the text that Flush would pass on. It is valid until the next Write.
func (w *Writer) Pending() []byte { return w.text }

// Flush passes on all the text. Later output cannot overwrite it.
func (w *Writer) Flush() error { return w.pass(len(w.text)) }

func (w *Writer) pass(n int) error {
	if n == 0 {
		return nil
	}
	_, err := w.to.Write(w.text[:n])
	w.text, w.cursor = slices.Delete(w.text, 0, n), max(0, w.cursor-n)
	return err
}

func (w *Writer) lineStart() int { return bytes.LastIndexByte(w.text[:w.cursor], '\n') + 1 }

func (w *Writer) lineEnd() int {
	if i := bytes.IndexByte(w.text[w.cursor:], '\n'); i >= 0 {
		return w.cursor + i
	}
	return len(w.text)
}

// print writes text over what is at the cursor, character for character.
func (w *Writer) print(text []byte) {
	for len(text) > 0 && w.cursor < len(w.text) {
		line, rest, hasNewline := bytes.Cut(text, []byte("\n"))
		from, characters := w.cursor, 0
		for _, b := range line { // A write may begin or end inside a character.
			if utf8.RuneStart(b) {
				characters++
			}
		}
		w.moveRight(characters)
		w.text = slices.Replace(w.text, from, w.cursor, line...)
		if w.cursor, text = from+len(line), rest; hasNewline {
			if w.cursor = w.lineEnd(); w.cursor == len(w.text) {
				w.text = append(w.text, '\n')
			}
			w.cursor++
		}
	}
	w.text, w.cursor = append(w.text, text...), w.cursor+len(text)
}

func (w *Writer) moveRight(characters int) {
	for ; characters > 0 && w.cursor < len(w.text) && w.text[w.cursor] != '\n'; characters-- {
		_, size := utf8.DecodeRune(w.text[w.cursor:])
		w.cursor += size
	}
}

func (w *Writer) moveLeft() bool {
	r, size := utf8.DecodeLastRune(w.text[:w.cursor])
	if r == '\n' {
		size = 0
	}
	w.cursor -= size
	return size > 0
}

// moveLines goes down by n lines, or up if n is negative, as far as there are any.
func (w *Writer) moveLines(n int, keepColumn bool) {
	column := utf8.RuneCount(w.text[w.lineStart():w.cursor])
	for ; n > 0 && w.lineEnd() < len(w.text); n-- {
		w.cursor = w.lineEnd() + 1
	}
	for ; n < 0 && w.lineStart() > 0; n++ {
		w.cursor = w.lineStart() - 1
	}
	if w.cursor = w.lineStart(); keepColumn {
		w.moveRight(column)
	}
}
