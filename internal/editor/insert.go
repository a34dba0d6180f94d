package editor

import (
	"bytes"
	"slices"
)

// insert plans the insertion of whole lines, with the same line ending as the line before them.
func insert(r Request, data []byte) (splice, error) {
	text, err := encode("new_str", *r.NewStr, data)
	if err != nil {
		return splice{}, err
	}
	top := len(data) - len(bytes.TrimPrefix(data, bom))
	at, passed := top, 0
	for line := range bytes.Lines(data[top:]) {
		if passed == *r.InsertLine {
			break
		}
		at += len(line)
		passed++
	}
	if passed < *r.InsertLine {
		return splice{}, badInput("insert_line is %d, past the end of %s: use 0 to %d", *r.InsertLine, r.Path, passed)
	}
	ending := endingAt(data, max(top, at-1))
	text = withEndings(text, nil, ending)
	switch {
	case at > top && data[at-1] != '\n':
		// The last line has no ending, and the new last line gains none.
		text = slices.Concat(ending, text)
	case !bytes.HasSuffix(text, lf):
		text = append(text, ending...)
	}
	return splice{at, at, text}, nil
}
