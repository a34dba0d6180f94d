package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

// A recordLine is a line of the record, as a program that reads the file sees it.
type recordLine struct {
	Event, ID, Client, Door, Sandbox, Tool, Op  string
	Command, Path, Verdict, Rule, Reason, Error string
	Recording                                   string
	Count                                       int
}

// matches reports whether l has each text that is set in want.
func (l recordLine) matches(want recordLine) bool {
	for _, pair := range [][2]string{
		{l.Event, want.Event}, {l.ID, want.ID}, {l.Client, want.Client}, {l.Door, want.Door}, {l.Sandbox, want.Sandbox},
		{l.Tool, want.Tool}, {l.Op, want.Op}, {l.Command, want.Command}, {l.Path, want.Path}, {l.Verdict, want.Verdict},
		{l.Rule, want.Rule}, {l.Reason, want.Reason}, {l.Error, want.Error},
	} {
		if pair[1] != "" && pair[0] != pair[1] {
			return false
		}
	}
	return true
}

func (g *gateway) recordText() string { return g.read("state/audit.jsonl") }

// recordLines returns the lines so far that match want. It does not wait.
func (g *gateway) recordLines(t testing.TB, want recordLine) (found []recordLine) {
	t.Helper()
	for text := range strings.Lines(g.recordText()) {
		if !strings.HasSuffix(text, "\n") {
			break // It is still being written.
		}
		var line recordLine
		noError(t, json.Unmarshal([]byte(text), &line))
		if line.matches(want) {
			found = append(found, line)
		}
	}
	return found
}

// hasRecorded checks that the record already has a line that matches want.
func (g *gateway) hasRecorded(t testing.TB, want recordLine) {
	t.Helper()
	if len(g.recordLines(t, want)) == 0 {
		t.Errorf("the record has no line like %+v", want)
	}
}

// awaitRecord waits for a line that matches want, and returns the first.
func (g *gateway) awaitRecord(t testing.TB, want recordLine) recordLine {
	t.Helper()
	eventually(t, "the record has "+brief(want), func() bool { return len(g.recordLines(t, want)) > 0 })
	return g.recordLines(t, want)[0]
}
