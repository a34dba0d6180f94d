package screen

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"
)

// continueSequence adds a byte to the escape sequence, and acts on that if it is complete (ECMA-48).
func (w *Writer) continueSequence(b byte) {
	w.sequence = append(w.sequence, b)
	s, done := w.sequence, false
	switch {
	case len(s) == 1 || len(s) == 2 && (b == '[' || b == ']'):
	case s[1] == '[':
		if done = b < ' ' || b >= '@'; done {
			w.control(b, s[2:len(s)-1])
		}
	case s[1] == ']': // A title or a link's address, which ends in BEL or in ESC \.
		done = b == '\a' || s[len(s)-2] == escape
	default:
		done = b < ' ' || b > '/'
	}
	if done || len(s) > maxSequence {
		w.sequence = s[:0]
	}
}

// control carries out the sequences that move the cursor or erase, and ignores all others.
func (w *Writer) control(final byte, parameter []byte) {
	if final == 'm' { // Colours are by far the most common.
		return
	}
	mode, _ := strconv.Atoi(string(parameter)) // A missing parameter is 0.
	count := max(mode, 1)
	switch final {
	case 'A', 'F':
		w.moveLines(-count, final == 'A')
	case 'B', 'E':
		w.moveLines(count, final == 'B')
	case 'C':
		w.moveRight(count)
	case 'D':
		for count > 0 && w.moveLeft() {
			count--
		}
	case 'G':
		w.cursor = w.lineStart()
		w.moveRight(count - 1)
	case 'J':
		if mode == 0 {
			w.text = w.text[:w.cursor]
		}
	case 'K':
		w.eraseInLine(mode)
	}
}

// eraseInLine erases from the cursor to the line's end (mode 0), from its start to the cursor (1), or all of it (2).
func (w *Writer) eraseInLine(mode int) {
	start, end := w.lineStart(), w.lineEnd()
	switch mode {
	case 0:
		w.text = slices.Delete(w.text, w.cursor, end)
	case 1, 2:
		if mode == 2 || w.cursor == end {
			w.text, w.cursor = slices.Delete(w.text, start, end), start
			return
		}
		blanks := bytes.Repeat([]byte(" "), utf8.RuneCount(w.text[start:w.cursor]))
		w.text, w.cursor = slices.Replace(w.text, start, w.cursor, blanks...), start+len(blanks)
	}
}
