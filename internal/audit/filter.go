package audit

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A Filter picks lines of the record. A line must meet every field that is set.
type Filter struct {
	// Sandbox is a pattern, such as box or task-*.
	Sandbox               string
	Client, Rule, Verdict string
	// Denied and Failed ask for [Entry.Denied] and [Entry.Failed].
	Denied, Failed bool
	// Since is included, and Until is not.
	Since, Until time.Time
	// Text is looked for, in any letter case, in what a line says was asked and why it was refused.
	Text string
}

// Matches reports whether f picks e. A Sandbox that is not a pattern picks nothing.
func (f Filter) Matches(e Entry) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	inSandbox, _ := path.Match(f.Sandbox, e.Sandbox)
	return (f.Sandbox == "" || inSandbox && e.Sandbox != "") && is(f.Client, e.Client) && is(f.Rule, e.Rule) && is(f.Verdict, e.Verdict) &&
		(!f.Denied || e.Denied()) && (!f.Failed || e.Failed()) && f.covers(e.Time) && (f.Text == "" || e.mentions(strings.ToLower(f.Text)))
}

func (f Filter) covers(t time.Time) bool {
	return !t.Before(f.Since) && (f.Until.IsZero() || t.Before(f.Until))
}

func (e Entry) mentions(lowerText string) bool {
	texts := append([]string{e.Command, e.Code, e.Path, e.From, e.Target, e.Op, e.Tool, e.Job, e.Template, e.Reason, e.Error, e.ID, e.Approval}, e.Parents...)
	for _, ref := range e.Refs {
		texts = append(texts, ref.Ref, ref.New)
	}
	if v := e.Evidence; v != nil {
		texts = append(texts, v.Branch, v.URL)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), lowerText) })
}

// quickTest returns a function that rules out most of the lines that f does not pick, and none
// that it does. Decoding a line takes many times as long.
func (f Filter) quickTest() func(line []byte) bool {
	var needles [][]byte
	sandbox := f.Sandbox
	if i := strings.IndexAny(sandbox, `*?[\`); i >= 0 {
		sandbox = sandbox[:i]
	}
	for key, value := range map[string]string{"sandbox": sandbox, "client": f.Client, "rule": f.Rule, "verdict": f.Verdict} {
		if value != "" && longestUnescaped(value) == value {
			needles = append(needles, []byte(key+`":"`+value))
		}
	}
	text := []byte(longestUnescaped(strings.ToLower(f.Text)))
	timed := !f.Since.IsZero() || !f.Until.IsZero()
	var lower []byte
	return func(line []byte) bool {
		if slices.ContainsFunc(needles, func(needle []byte) bool { return !bytes.Contains(line, needle) }) {
			return false
		}
		if timed {
			if t, err := time.Parse(time.RFC3339, string(valueAtStart(line, `"time":"`, `"`))); err == nil && !f.covers(t) {
				return false
			}
		}
		if len(text) == 0 {
			return true
		}
		lower = appendLower(lower[:0], line)
		return bytes.Contains(lower, text)
	}
}

// longestUnescaped returns the longest part of text that JSON writes as it is.
func longestUnescaped(text string) (longest string) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return r < ' ' || r == '"' || r == '\\' || r == '\u2028' || r == '\u2029' || r == utf8.RuneError
	}) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return longest
}

// appendLower is [bytes.ToLower] that allocates nothing for ASCII.
func appendLower(to, text []byte) []byte {
	to = append(to, text...)
	for i, c := range to {
		if c >= utf8.RuneSelf {
			return bytes.ToLower(to)
		} else if c-'A' < 26 {
			to[i] = c + 'a' - 'A'
		}
	}
	return to
}

// ParseTime reads a time, or how long before now. One with no zone is in UTC, as the record is.
// The error completes a sentence that begins with the name of the setting.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if span, err := time.ParseDuration(text); err == nil && span >= 0 {
		return now.Add(-span), nil
	}
	if digits, found := strings.CutSuffix(text, "d"); found {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("must be a duration such as 90m or 7d, a date such as 2026-01-31, or a time such as 2026-01-31T09:00:00Z, not %.80q", text)
}
