package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/escape"
)

// openCalls holds, by id, the calls whose results have yet to be read.
type openCalls map[string]audit.Entry

// add returns the entries that e completes. A call and its result become one entry, with the result's time.
func (open openCalls) add(e audit.Entry) []audit.Entry {
	call, isOpen := open[e.ID]
	switch {
	case e.Event == audit.Gateway && e.Op == "start":
		return append(open.unfinished(), e) // The results of the last run will never come.
	case e.AwaitsResult():
		open[e.ID] = e
		return nil
	case e.Event == audit.Result && isOpen:
		delete(open, e.ID)
		return []audit.Entry{call.WithResult(e)}
	}
	return []audit.Entry{e}
}

// waiting returns the open calls, oldest first.
func (open openCalls) waiting() []audit.Entry {
	return slices.SortedFunc(maps.Values(open), func(a, b audit.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
}

// unfinished is waiting, but also forgets the calls.
func (open openCalls) unfinished() []audit.Entry {
	defer clear(open)
	return open.waiting()
}

// summarize gives one line that fits in columns. An agent's text comes last, so it cannot pass for a result.
func summarize(e audit.Entry, columns int) string {
	who := cmp.Or(strings.Trim(e.Client+"@"+e.Sandbox, "@"), "-")
	line := fmt.Sprintf("%s %-12s %-9s %5s %s", e.Time.UTC().Format("Jan _2 15:04:05"), quoteIfNeeded(who), e.Outcome(), shortDuration(e), actionOf(e))
	return fitToWidth(escape.Text(line), columns)
}

func shortDuration(e audit.Entry) string {
	switch took := time.Duration(e.DurationMS * float64(time.Millisecond)); {
	case took <= 0 || e.Verdict == audit.Deny:
		return ""
	case took < time.Second:
		return fmt.Sprintf("%dms", max(took.Milliseconds(), 1))
	case took < 99*time.Second:
		return fmt.Sprintf("%.1fs", took.Seconds())
	default:
		return fmt.Sprintf("%.0fm", took.Minutes())
	}
}

// actionOf says what was asked, after the rule or the error that stood in its way.
func actionOf(e audit.Entry) string {
	var words []string
	switch {
	case e.Verdict == audit.LogOnly:
		words = append(words, "[log_only "+e.Rule+"]")
	case e.Verdict == audit.Deny:
		words = append(words, "["+cmp.Or(e.Rule, e.Error, "denied")+"]")
	case e.Error != "":
		words = append(words, "["+e.Error+"]")
	}
	if e.Event != audit.Call {
		words = append(words, e.Event)
	}
	if e.Event == audit.Approval && e.Command != "" {
		words = append(words, e.Op, e.Approval)
	}
	switch {
	case e.Path != "" && e.Tool != "sandbox_bash":
		words = append(words, e.Op, quoteIfNeeded(e.Path))
	case e.Code != "":
		words = append(words, "code:", e.Code)
	case e.Command != "":
		words = append(words, "$", e.Command)
	default:
		words = append(words, e.Tool, e.Op, e.Job, e.Template, e.Target)
	}
	for _, ref := range e.Refs {
		words = append(words, ref.Ref)
	}
	if !e.Until.IsZero() {
		words = append(words, "until", e.Until.UTC().Format(time.RFC3339))
	}
	if e.Count > 0 {
		words = append(words, fmt.Sprintf("(%d)", e.Count))
	}
	if e.Reason != "" && (e.Rule == "" || e.Error != "" && !e.Denied()) {
		words = append(words, "("+e.Reason+")")
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// fitToWidth cuts line so that it cannot wrap. It counts two columns for any character that may be wide.
func fitToWidth(line string, columns int) string {
	const firstWide = 0x1100
	used, cut := 0, 0
	for i, r := range line {
		if used < columns {
			cut = i
		}
		if used++; r >= firstWide {
			used++
		}
		if used > columns {
			return line[:cut] + "…"
		}
	}
	return line
}
