package events

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/internal/audit"
)

// newLog numbers events as the record does, and cannot write one whose Op is "fail".
func newLog(t *testing.T) *Log {
	var seq uint64
	l := NewLog(func(e *audit.Entry) error {
		if e.Op == "fail" {
			return &fs.PathError{Op: "write", Path: "/private/record", Err: syscall.ENOSPC}
		}
		seq++
		e.Seq = seq
		return nil
	})
	t.Cleanup(l.Close)
	return l
}

func TestEveryReaderSeesOneOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t)
		var seen [3][]int
		var all sync.WaitGroup
		for i := range seen {
			all.Go(func() {
				for len(seen[i]) < 50 {
					batch, err := l.After(t.Context(), uint64(len(seen[i])))
					if err != nil {
						t.Error(err)
						return
					}
					for _, e := range batch {
						seen[i] = append(seen[i], e.Count)
					}
				}
			})
		}
		for i := range 50 {
			all.Go(func() { _ = l.Publish(audit.Entry{Count: i}) })
		}
		all.Wait()
		if !slices.Equal(seen[0], seen[1]) || !slices.Equal(seen[0], seen[2]) || len(slices.Compact(slices.Sorted(slices.Values(seen[0])))) != 50 {
			t.Errorf("got %v, want each event once, in one order", seen)
		}
	})
}

func TestASlowReaderHoldsUpNothing(t *testing.T) {
	l := newLog(t)
	for range keep + 1 {
		_ = l.Publish(audit.Entry{})
	}
	if _, err := l.After(t.Context(), 0); !errors.Is(err, ErrBehind) {
		t.Errorf("got %v, want ErrBehind", err)
	}
	if got, err := l.After(t.Context(), 1); len(got) != keep {
		t.Errorf("got %d events, %v, want %d", len(got), err, keep)
	}
}

func TestAFailedWriteReachesNoReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Recorder{Log: newLog(t), Metrics: metrics.New(nil), Redact: func(e audit.Entry) audit.Entry { return e }}
		if _, err := r.Record(audit.Entry{Op: "fail"}); err == nil || strings.Contains(err.Error(), "/private") {
			t.Errorf("got %v, want an error without the path", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if got, err := r.Log.After(ctx, 0); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, %v, want no event", got, err)
		}
	})
}

func TestAFloodIsCountedAndCrowdsNothingOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flood = 500
		r := &Recorder{Log: newLog(t), Metrics: metrics.New(nil), Clock: clockwork.NewRealClock(), Burst: 80_000, PerSecond: 1, Redact: func(e audit.Entry) audit.Entry { return e }}
		for range flood {
			_, _ = r.RecordWithin(Quota{Kind: audit.Spawn}, audit.Entry{Event: audit.Spawn, Command: strings.Repeat("x", 8000)})
		}
		_, _ = r.RecordWithin(Quota{Kind: audit.Push}, audit.Entry{Event: audit.Push, Target: strings.Repeat("x", 8000)})
		time.Sleep(2 * skippedInterval)
		all, err := r.Log.After(t.Context(), 0)
		got := map[string]int{}
		for _, e := range all {
			got[e.Event] += max(1, e.Count)
		}
		if got[audit.Spawn] > 10 || got[audit.Spawn]+got[audit.Skipped] != flood || got[audit.Push] != 1 {
			t.Errorf("got %v, %v, want the push, and every spawn either written or counted", got, err)
		}
	})
}
