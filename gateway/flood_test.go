package gateway

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/audit"
)

func TestAFloodIsCountedAndCrowdsNothingOut(t *testing.T) {
	const flood = 2000
	dir, g := t.TempDir(), &Gateway{}
	record, err := audit.Open(dir, audit.Rotation{MaxFileBytes: 1 << 30}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	g.record, g.metrics = record, newMetrics(g)
	s := &sandbox{gateway: g}
	for range flood {
		_, _ = s.noteRationed(audit.Spawn, audit.Entry{Event: audit.Spawn, Command: strings.Repeat("x", 8000)})
	}
	_, _ = s.noteRationed(audit.Push, audit.Entry{Event: audit.Push})
	s.reportSkipped()
	if err := record.Close(); err != nil {
		t.Fatal(err)
	}
	got := map[string]int{}
	err = audit.Read(t.Context(), dir, false, func(line audit.Line) error {
		got[line.Entry.Event] += max(1, line.Entry.Count)
		return line.Err
	})
	if err != nil || got[audit.Skipped] < flood/3 || got[audit.Spawn]+got[audit.Skipped] != flood || got[audit.Push] != 1 {
		t.Errorf("got %v, %v, want the push, and every spawn either written or counted", got, err)
	}
}
