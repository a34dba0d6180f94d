package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"
)

// A Page is part of the lines that a filter picks.
type Page struct {
	// Entries are newest first.
	Entries []Entry `json:"events"`
	// Next is the before of the following page, or 0 if there is none.
	Next uint64 `json:"next_before,omitempty"`
	// SearchedTo is set if time ran out before the page was full. It is the time of the oldest line that was looked at.
	SearchedTo time.Time `json:"searched_to,omitzero"`
}

// Search returns up to limit of the lines that f picks and whose seq is below before, which is 0 for the newest.
// After patience it returns what it has found, so that a rare match in a long record delays no page.
func Search(ctx context.Context, dir string, f Filter, before uint64, limit int, patience time.Duration) (Page, error) {
	s, err := openSnapshot(dir)
	if err != nil {
		return Page{}, err
	}
	defer s.close()
	page, mayMatch, deadline, seen := Page{Entries: []Entry{}}, f.quickTest(), time.Now().Add(patience), 0
	err = s.backward(ctx, cmp.Or(before, math.MaxUint64), f.Since, func(seq uint64, line []byte) bool {
		if mayMatch(line) {
			if e, err := decode(line); err == nil && f.Matches(e) {
				if page.Entries = append(page.Entries, e); len(page.Entries) > limit {
					page.Entries, page.Next = page.Entries[:limit], seq+1
					return false
				}
			}
		}
		if seen++; seen%256 == 0 && time.Now().After(deadline) {
			if e, err := decode(line); err == nil {
				page.Next, page.SearchedTo = seq, e.Time
				return false
			}
		}
		return true
	})
	return page, err
}

const (
	maxDuring = 200
	// lateness is how long after a call's result the runner's report of a spawn may still come.
	lateness = time.Second
)

// ErrNoLine means that the record has no line with a seq or an id.
var ErrNoLine = errors.New("no such line")

// A Detail is one line with those that belong to it.
type Detail struct {
	Entry Entry `json:"event"`
	// Result is nil unless Entry went ahead and has ended.
	Result *Entry `json:"result,omitempty"`
	// During is what the sandbox of a call did until that ended, oldest first: denied programs, pushes, requests and so on.
	// A push or a request has its result merged in. The lines name no call, so if calls overlapped some may be another's.
	During []Entry `json:"during,omitempty"`
	// Truncated is set if During holds only the first of them.
	Truncated bool `json:"truncated,omitempty"`
}

// Describe returns the line with seq, or if that is 0 the first with id. For a result, it returns the line that it ends.
func Describe(ctx context.Context, dir string, seq uint64, id string) (d Detail, err error) {
	s, err := openSnapshot(dir)
	if err != nil {
		return d, err
	}
	defer s.close()
	if seq != 0 {
		err = s.forward(ctx, seq-1, func(found uint64, line []byte) bool {
			if found == seq {
				d.Entry, _ = decode(line) // A line that cannot be read is as good as missing.
			}
			return false
		})
		id = d.Entry.ID
	}
	idField := []byte(`id":"` + id + `"`)
	if err == nil && id != "" && (seq == 0 || d.Entry.Event == Result) {
		err = s.backward(ctx, cmp.Or(seq, math.MaxUint64), time.Time{}, func(_ uint64, line []byte) bool {
			if !bytes.Contains(line, idField) {
				return true
			}
			if e, err := decode(line); err == nil && e.ID == id {
				d.Entry = e
			}
			return d.Entry.Seq == 0 || d.Entry.Event == Result
		})
	}
	switch {
	case err != nil:
		return d, err
	case d.Entry.Seq == 0:
		return d, ErrNoLine
	case d.Entry.AwaitsResult():
		err = s.forward(ctx, d.Entry.Seq, d.collector(idField))
	}
	return d, err
}

// collector returns what fills in d from the lines that follow its Entry.
func (d *Detail) collector(idField []byte) lineVisitor {
	call := d.Entry
	inSandbox, restart := []byte(`sandbox":"`+call.Sandbox+`"`), []byte(`event":"gateway","op":"start"`)
	callEvent, resultEvent := []byte(`event":"call"`), []byte(`event":"result"`)
	return func(_ uint64, line []byte) bool {
		if d.Result != nil {
			if t, err := time.Parse(time.RFC3339, string(valueAtStart(line, `"time":"`, `"`))); err != nil || t.Sub(d.Result.Time) > lateness {
				return false
			}
		}
		if !bytes.Contains(line, inSandbox) {
			return call.Job != "" || !bytes.Contains(line, restart) // Only a job outlives its gateway.
		}
		if bytes.Contains(line, callEvent) {
			return d.Result == nil
		}
		isResult := bytes.Contains(line, resultEvent)
		if isResult && !bytes.Contains(line, idField) && !slices.ContainsFunc(d.During, Entry.AwaitsResult) {
			return true
		}
		e, err := decode(line)
		switch {
		case err != nil || e.Sandbox != call.Sandbox:
		case isResult && e.ID == call.ID:
			d.Result = &e
			return call.Event == Call
		case isResult:
			if i := slices.IndexFunc(d.During, func(earlier Entry) bool { return earlier.ID == e.ID }); i >= 0 {
				d.During[i] = d.During[i].WithResult(e)
			}
		case call.Event != Call || !mayBeCausedBy(e, call) || d.Result != nil && e.Event != Spawn:
		case len(d.During) == maxDuring:
			d.Truncated = true
		default:
			d.During = append(d.During, e)
		}
		return true
	}
}

func mayBeCausedBy(e, call Entry) bool {
	switch e.Event {
	case Spawn, Checkpoint:
		return e.Client == "" || e.Client == call.Client
	case Push, Fetch, LFS, API, Merge, Host, Credential, Approval, Skipped:
		return true
	}
	return false
}
