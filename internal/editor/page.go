package editor

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// noteReserve is how many characters of a page are reserved for its closing notes.
const noteReserve = 240

// A page builds the editor's output, up to a limit on its length.
type page struct {
	text      strings.Builder
	remaining int    // characters that still fit, not counting the notes
	note      string // what was left out, and how to see it
	latin1    bool   // some bytes were not UTF-8
}

func newPage(maxChars int, heading string) *page {
	p := &page{remaining: maxChars - min(noteReserve, maxChars/2) - utf8.RuneCountInString(heading)}
	p.text.WriteString(heading)
	return p
}

// add appends s if it fits.
func (p *page) add(s string) bool {
	n := utf8.RuneCountInString(s)
	if n > p.remaining {
		return false
	}
	p.remaining -= n
	p.text.WriteString(s)
	return true
}

// addLines adds lines first to last of r, with their numbers. r starts at line number, and a last of
// -1 means the end. It returns the last line that it read. Its memory is bounded by the page's size.
func (p *page) addLines(r io.Reader, number, first, last int) (reached int, err error) {
	in := bufio.NewReaderSize(r, 16<<10)
	if start, _ := in.Peek(len(bom)); number == 1 && bytes.Equal(start, bom) {
		_, _ = in.Discard(len(bom))
	}
	var line []byte
	for ; last == -1 || number <= last; number++ {
		line, err = p.readLine(in, line[:0], number >= first)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, err
		}
		if number < first {
			continue
		}
		body, _ := splitEnding(line)
		text, wasUTF8 := decode(body)
		row := fmt.Sprintf("%6d\t%s\n", number, text)
		if p.add(row) {
			p.latin1 = p.latin1 || !wasUTF8
			continue
		}
		if number > first {
			p.note = fmt.Sprintf("[Output truncated. View on with view_range [%d, %d].]\n", number, last)
		} else {
			p.add(clip(row, p.remaining-1) + "\n")
			p.note = fmt.Sprintf("[Line %d is truncated: read it with a command such as cut. Later lines: view_range [%d, -1].]\n", number, number+1)
		}
		return number, nil
	}
	return number - 1, nil
}

// readLine consumes a line, and appends it to line if keep is set. It stops
// early at a kept line that cannot fit. The error is io.EOF only when no line is left.
func (p *page) readLine(in *bufio.Reader, line []byte, keep bool) ([]byte, error) {
	for started := false; ; started = true {
		part, err := in.ReadSlice('\n')
		if keep {
			line = append(line, part...)
		}
		switch {
		case errors.Is(err, io.EOF) && (started || len(part) > 0):
			return line, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return line, err
		case keep && len(line)/utf8.UTFMax > p.remaining:
			return line, nil
		}
	}
}

func (p *page) String() string {
	if p.latin1 {
		return p.text.String() + p.note + "[Bytes that are not UTF-8 are shown as Latin-1. Edits keep them.]\n"
	}
	return p.text.String() + p.note
}
