package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/escape"
)

// describeEntry gives one line. A value that is more than a plain word is
// quoted, so that no text of an agent's can pass for another field or line.
func describeEntry(e audit.Entry) string {
	words := []string{e.Time.UTC().Format("2006-01-02T15:04:05.000Z"), quoteIfNeeded(e.Event)}
	if e.Verdict != "" && (e.Event != audit.Result || e.Denied()) {
		words = append(words, quoteIfNeeded(strings.ToUpper(e.Verdict)))
	}
	add := func(key string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, key+"="+quoteIfNeeded(value))
			}
		}
	}
	number := func(key string, n uint64) {
		if n != 0 {
			add(key, strconv.FormatUint(n, 10))
		}
	}
	add("id", e.ID)
	add("sandbox", e.Sandbox)
	add("client", e.Client)
	add("door", e.Door)
	add("tool", e.Tool)
	add("rule", e.Rule)
	add("approval", e.Approval)
	if e.ExitCode != nil {
		add("exit", strconv.Itoa(*e.ExitCode))
	}
	if e.TimedOut {
		add("timed_out", "true")
	}
	number("status", uint64(max(e.Status, 0)))
	add("error", e.Error)
	if e.DurationMS > 0 {
		add("took", strconv.FormatFloat(e.DurationMS, 'f', 1, 64)+"ms")
	}
	add("op", e.Op)
	add("template", e.Template)
	add("job", e.Job)
	add("path", e.Path)
	add("from", e.From)
	add("resolved", e.Resolved)
	add("target", e.Target)
	for _, ref := range e.Refs {
		add("ref", fmt.Sprintf("%s:%.8s..%.8s", ref.Ref, ref.Old, ref.New))
	}
	add("cwd", e.Cwd)
	add("command", e.Command)
	add("code", e.Code)
	if e.Cut != nil {
		number("whole_bytes", uint64(max(e.Cut.Bytes, 0)))
	}
	add("parent", e.Parents...)
	if !e.Until.IsZero() {
		add("until", e.Until.UTC().Format(time.RFC3339))
	}
	number("count", uint64(max(e.Count, 0)))
	number("through", e.Through)
	if !e.Denied() || e.Error != "" { // A rule's reason is advice for the agent, and --json has it.
		add("reason", e.Reason)
	}
	return strings.Join(words, " ")
}

func quoteIfNeeded(text string) string {
	if text != "" && !strings.ContainsAny(text, ` "=\`) && escape.Text(text) == text {
		return text
	}
	return strconv.Quote(text)
}

func describeReport(r audit.Report) string {
	var b strings.Builder
	for _, note := range r.Notes {
		b.WriteString("note: " + escape.Text(note) + "\n")
	}
	for _, problem := range r.Problems {
		b.WriteString("problem: " + escape.Text(problem) + "\n")
	}
	verdict := "BROKEN"
	if r.OK {
		verdict = "OK"
	}
	fmt.Fprintf(&b, "%s: %d lines, seq %d to %d, last hash %s", verdict, r.Lines, r.First, r.Last, escape.Text(cmp.Or(r.Hash, "none")))
	return b.String()
}
