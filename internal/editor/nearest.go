package editor

import (
	"bytes"
	"fmt"
)

// noMatchError explains that old is not in data, and shows what is most like it.
func noMatchError(r Request, data, old []byte) error {
	head := "old_str was not found in " + r.Path + ", and nothing was changed."
	old = bytes.Trim(old, "\r\n")
	lines := 1 + bytes.Count(old, lf)
	start, end := nearest(data, old, lines)
	if start == end {
		return badInput("%s Nothing in the file is like it: view the file and copy the text exactly", head)
	}
	first := lineAt(data, start)
	head += fmt.Sprintf(" The nearest match is at line %d", first)
	if bytes.Equal(withoutSpace(data[start:end]), withoutSpace(old)) {
		head += ", and differs only in white space"
	}
	p := newPage(r.MaxChars, head+":\n")
	if _, err := p.addLines(bytes.NewReader(data[start:end]), first, first, first+lines-1); err != nil {
		return err
	}
	return badInput("%s", clip(p.String(), r.MaxChars))
}

func withoutSpace(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for field := range bytes.FieldsSeq(text) {
		out = append(out, field...)
	}
	return out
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
