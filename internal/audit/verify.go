package audit

import (
	"context"
	"fmt"
	"slices"
)

// maxProblems bounds a Report, since converting the line endings makes every line a problem.
const maxProblems = 100

// A Report is what Verify found.
type Report struct {
	OK    bool   `json:"ok"`
	Lines int    `json:"lines"`
	First uint64 `json:"first_seq"`
	Last  uint64 `json:"last_seq"`
	// Hash is the last line's hash, which covers all the lines before it.
	Hash string `json:"hash"`
	// Problems are breaks in the hash chain. Notes are gaps that the record itself explains, such as lost lines.
	Problems []string `json:"problems,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

type verifier struct {
	Report
	// pruned is the last line that rotation says it deleted.
	pruned uint64
	// unreadable is set after a line that could not be read, which explains one missing seq.
	unreadable bool
	head       link
	anchor     string
}

// Verify checks every line in dir against its own hash and the line before. If
// anchor is not empty, it must be the hash of one of them.
func Verify(ctx context.Context, dir, anchor string) (Report, error) {
	// The head is read first, so that a running gateway cannot move it past the lines that are read.
	v := &verifier{head: loadHead(dir), anchor: anchor}
	r := &reader{dir: dir, visit: v.check}
	if err := r.run(ctx); err != nil {
		return Report{}, err
	}
	if v.First > v.pruned+1 {
		v.Problems = slices.Insert(v.Problems, 0, fmt.Sprintf("seq %d to %d are missing from the start, and rotation did not delete them", v.pruned+1, v.First-1))
	}
	if v.head.Seq > v.Last {
		v.Problems = append(v.Problems, fmt.Sprintf("seq %d to %d are missing from the end", v.Last+1, v.head.Seq))
	}
	if v.anchor != "" {
		v.Problems = append(v.Problems, fmt.Sprintf("no line has the hash %s: the record was rewritten, or that line has been rotated away", v.anchor))
	}
	if r.torn > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("the last %d bytes are an unfinished line, which the gateway drops when it starts", r.torn))
	}
	v.OK = len(v.Problems) == 0
	return v.Report, nil
}

func (v *verifier) check(line Line) error {
	add := func(to *[]string, format string, args ...any) {
		if len(*to) < maxProblems {
			*to = append(*to, fmt.Sprintf("%s:%d: ", line.File, line.Number)+fmt.Sprintf(format, args...))
		}
	}
	e, afterUnreadable := line.Entry, v.unreadable
	if v.unreadable = line.Err != nil; v.unreadable {
		add(&v.Problems, "%v", line.Err)
		return nil
	}
	switch {
	case !intact(line.Text, e):
		add(&v.Problems, "seq %d was changed: it does not match its hash", e.Seq)
	case e.Seq == v.head.Seq && e.Hash != v.head.Hash:
		add(&v.Problems, "seq %d is not the line that %s remembers", e.Seq, headName)
	case v.Lines == 0 || afterUnreadable && e.Seq == v.Last+2:
	case e.Seq > v.Last+1:
		add(&v.Problems, "seq %d to %d are missing before this line", v.Last+1, e.Seq-1)
	case e.Seq != v.Last+1 || e.Prev != v.Hash:
		add(&v.Problems, "seq %d does not follow from the line before, seq %d", e.Seq, v.Last)
	}
	switch {
	case e.Event != Record:
	case e.Op == "prune":
		v.pruned = max(v.pruned, e.Through)
	case e.Op == "lost":
		add(&v.Notes, "%d %s", e.Count, e.Reason)
	default:
		add(&v.Notes, "%s", e.Reason)
	}
	if v.Lines++; v.Lines == 1 {
		v.First = e.Seq
	}
	if v.Last, v.Hash = e.Seq, e.Hash; e.Hash == v.anchor {
		v.anchor = ""
	}
	return nil
}
