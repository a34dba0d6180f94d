package editor

import (
	"bytes"
	"strconv"
	"strings"
)

// maxMatches bounds the lines listed for an old_str that is not unique.
const maxMatches = 20

// replace plans a str_replace. An old_str with a CR in it that matches as it
// stands means exact bytes, which is how a caller changes a line's ending.
// Otherwise LF and CRLF match each other, and new lines follow the file.
func replace(r Request, data []byte) (splice, error) {
	old, err := encode("old_str", *r.OldStr, data)
	if err != nil {
		return splice{}, err
	}
	var text []byte
	if r.NewStr != nil {
		if text, err = encode("new_str", *r.NewStr, data); err != nil {
			return splice{}, err
		}
	}
	if bytes.IndexByte(old, '\r') >= 0 {
		if bytes.Contains(data, old) {
			start, err := findOnce(r, data, old)
			return splice{start, start + len(old), text}, err
		}
		old, text = toLF(old), toLF(text)
	}
	plain := data
	if bytes.Contains(old, lf) {
		plain = toLF(data)
	}
	start, err := findOnce(r, plain, old)
	if err != nil {
		return splice{}, err
	}
	end := start + len(old)
	if len(plain) != len(data) {
		start = advance(data, 0, start)
		end = advance(data, start, len(old))
	}
	return splice{start, end, withEndings(text, data[start:end], endingAt(data, start))}, nil
}

func toLF(data []byte) []byte {
	if !bytes.Contains(data, crlf) {
		return data
	}
	return bytes.ReplaceAll(data, crlf, lf)
}

// advance returns the offset n bytes after from, counting a CRLF as one.
func advance(data []byte, from, n int) int {
	for {
		i := bytes.Index(data[from:], crlf)
		if i < 0 || i >= n {
			return from + n
		}
		from, n = from+i+len(crlf), n-i-1
	}
}

// findOnce returns where old is in data. Matches that overlap count as several.
func findOnce(r Request, data, old []byte) (int, error) {
	var starts []int
	for from := 0; len(starts) <= maxMatches; {
		i := bytes.Index(data[from:], old)
		if i < 0 {
			break
		}
		starts = append(starts, from+i)
		from += i + 1
	}
	switch len(starts) {
	case 0:
		return 0, noMatchError(r, data, old)
	case 1:
		return starts[0], nil
	}
	count := strconv.Itoa(len(starts))
	var lines []string
	for _, start := range starts[:min(len(starts), maxMatches)] {
		lines = append(lines, strconv.Itoa(lineAt(data, start)))
	}
	if len(starts) > maxMatches {
		count, lines = "over "+strconv.Itoa(maxMatches), append(lines, "...")
	}
	return 0, badInput("old_str occurs %s times in %s, at lines %s. Nothing was changed: add the text around it until it is unique",
		count, r.Path, strings.Join(lines, ", "))
}
