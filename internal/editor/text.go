package editor

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

var (
	lf   = []byte("\n")
	crlf = []byte("\r\n")
	bom  = []byte("\xef\xbb\xbf")
)

// checkText returns an error if data, the start of a file, is binary or UTF-16.
func checkText(path string, data []byte) error {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return badInput("%s is binary or UTF-16, which the editor does not handle: convert it with iconv -f UTF-16 -t UTF-8", path)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return badInput("%s is a binary file (it holds NUL bytes): use a command such as od or base64", path)
	}
	return nil
}

// isLatin1 reports whether data has bytes beyond ASCII, none of which form a UTF-8 character.
func isLatin1(data []byte) bool {
	if utf8.Valid(data) {
		return false
	}
	for i, b := range data {
		if b >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(data[i:]); size > 1 {
				return false
			}
		}
	}
	return true
}

// encode returns a request's text as the file that holds data would store it.
func encode(field, text string, data []byte) ([]byte, error) {
	first := strings.IndexFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	if first < 0 || !utf8.ValidString(text) || utf8.Valid(data) {
		return []byte(text), nil
	}
	if !isLatin1(data) {
		r, _ := utf8.DecodeRuneInString(text[first:])
		return nil, badInput("%s holds %q, but the file is not UTF-8 and its encoding is in doubt, so nothing was changed: "+
			"use only ASCII, or first convert the file, as with iconv -f CP1252 -t UTF-8", field, r)
	}
	out := make([]byte, 0, len(text))
	for _, r := range text {
		if r > 0xff {
			return nil, badInput("%s holds %q, which this Latin-1 file cannot: leave it out, or first convert the file with iconv -f LATIN1 -t UTF-8", field, r)
		}
		out = append(out, byte(r))
	}
	return out, nil
}

// decode returns data as UTF-8, reading each byte that is not as Latin-1.
func decode(data []byte) (text string, wasUTF8 bool) {
	if utf8.Valid(data) {
		return string(data), true
	}
	var out strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if size == 1 {
			r = rune(data[0])
		}
		out.WriteRune(r)
		data = data[size:]
	}
	return out.String(), false
}

// clip shortens s to n characters, of which the last is then "…". By that mark,
// the gateway finds a secret that was cut in two.
func clip(s string, n int) string {
	if utf8.RuneCountInString(s) <= max(n, 0) {
		return s
	}
	return fmt.Sprintf("%.*s…", max(n-1, 0), s)
}

// lineAt returns the number of the line that holds offset.
func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], lf) }

// lineStart returns where the line that holds offset starts.
func lineStart(data []byte, offset int) int { return 1 + bytes.LastIndexByte(data[:offset], '\n') }

// splitEnding splits a line from its line ending, which is empty if it has none.
func splitEnding(line []byte) (body, ending []byte) {
	if body, ok := bytes.CutSuffix(line, crlf); ok {
		return body, crlf
	}
	if body, ok := bytes.CutSuffix(line, lf); ok {
		return body, lf
	}
	return line, nil
}

// endingAt returns the ending of the line that holds offset, or else of the line before.
func endingAt(data []byte, offset int) []byte {
	end := lineStart(data, offset)
	if i := bytes.IndexByte(data[offset:], '\n'); i >= 0 {
		end = offset + i + 1
	}
	if bytes.HasSuffix(data[:end], crlf) {
		return crlf
	}
	return lf
}

// withEndings chooses LF or CRLF for each line of text, which replaces old. If the line counts
// match, endings are kept by position. Otherwise a line that old also has keeps its ending, and a
// new one gets usual.
func withEndings(text, old, usual []byte) []byte {
	if !bytes.Contains(old, crlf) && bytes.Equal(usual, lf) {
		return text
	}
	byPosition := bytes.Count(text, lf) == bytes.Count(old, lf)
	var inOrder [][]byte
	byBody := map[string][][]byte{}
	for line := range bytes.Lines(old) {
		if body, ending := splitEnding(line); byPosition {
			inOrder = append(inOrder, ending)
		} else if ending != nil {
			byBody[string(body)] = append(byBody[string(body)], ending)
		}
	}
	out := make([]byte, 0, len(text)+bytes.Count(text, lf))
	i := 0
	for line := range bytes.Lines(text) {
		body, ending := splitEnding(line)
		switch known := byBody[string(body)]; {
		case !bytes.Equal(ending, lf):
		case byPosition:
			ending = inOrder[i]
		case len(known) > 0:
			ending, byBody[string(body)] = known[0], known[1:]
		default:
			ending = usual
		}
		out = append(append(out, body...), ending...)
		i++
	}
	return out
}
