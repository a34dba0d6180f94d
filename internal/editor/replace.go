package editor

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxMatches bounds the lines listed for an old_str that is not unique.
const maxMatches = 20

// replace plans a str_replace. An old_str with a CR in it that matches as it
// stands means exact bytes, which is how a caller changes a line's ending.
// Otherwise LF and CRLF match each other, and new lines follow the file.
func replace(r Request, data []byte) (splice, error) {
	latin1 := isLatin1(data)
	old, err := encode("old_str", *r.OldStr, latin1)
	if err != nil {
		return splice{}, noMatchError(r, data, []byte(*r.OldStr))
	}
	var text []byte
	if r.NewStr != nil {
		if text, err = encode("new_str", *r.NewStr, latin1); err != nil {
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

// noMatchError explains that old is not in data, and shows what is most like it.
func noMatchError(r Request, data, old []byte) error {
	head := "old_str was not found in " + r.Path + ", and nothing was changed."
	if !utf8.Valid(data) && !isLatin1(data) {
		head += " The file mixes UTF-8 with other bytes, which old_str cannot match: choose text on either side of them."
	}
	old = bytes.Trim(old, "\r\n")
	lines := 1 + bytes.Count(old, lf)
	start, end := nearest(data, old, lines)
	if start == end {
		return badInput("%s Nothing in the file is like it: view the file and copy the text exactly", head)
	}
	first := lineAt(data, start)
	head += fmt.Sprintf(" The nearest match is at line %d", first)
	if bytes.Equal(bytes.Join(bytes.Fields(data[start:end]), nil), bytes.Join(bytes.Fields(old), nil)) {
		head += ", and differs only in white space"
	}
	p := newPage(r.MaxChars, head+":\n")
	if _, err := p.addLines(bytes.NewReader(data[start:end]), first, first, first+lines-1); err != nil {
		return err
	}
	return badInput("%s", clip(p.String(), r.MaxChars))
}

// nearest returns the run of lines that shares the largest part of its byte
// pairs with old (the Dice coefficient), or an empty one if no run has half of
// old's. The run slides over data, so the cost is linear.
func nearest(data, old []byte, lines int) (bestStart, bestEnd int) {
	// lacking counts the pairs that old has and the run has not. A surplus is negative.
	lacking := make([]int32, 1<<16)
	var wanted, held, shared int
	for line := range bytes.Lines(old) {
		eachPair(line, func(p uint16) { lacking[p]++; wanted++ })
	}
	enter := func(p uint16) {
		held++
		if lacking[p]--; lacking[p] >= 0 {
			shared++
		}
	}
	leave := func(p uint16) {
		held--
		if lacking[p]++; lacking[p] > 0 {
			shared--
		}
	}
	var best float64
	var start, end, count int
	for line := range bytes.Lines(data) {
		eachPair(line, enter)
		end += len(line)
		if count++; count > lines {
			next := start + bytes.IndexByte(data[start:], '\n') + 1
			eachPair(data[start:next], leave)
			start = next
		}
		if shared == 0 || 2*shared < wanted {
			continue
		}
		if score := float64(shared) / float64(wanted+held); score > best {
			best, bestStart, bestEnd = score, start, end
		}
	}
	return bestStart, bestEnd
}

// eachPair visits the adjacent bytes of line, with white space left out.
func eachPair(line []byte, visit func(uint16)) {
	var pair uint16
	for _, b := range line {
		if b > ' ' {
			pair = pair<<8 | uint16(b)
			visit(pair)
		}
	}
}
