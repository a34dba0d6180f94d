// Package activity keeps in memory what one sandbox has done lately, so that to show it needs no search of the record.
package activity

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
)

const (
	// Calls are counted in this many periods of this length.
	periods, periodLength = 30, 2 * time.Minute
	// maxCalls is how many calls a Tracker remembers, and maxText how many bytes of each of their texts.
	maxCalls, maxText = 25, 300
)

// A Period counts the calls that began in two minutes, and all that a rule denied in them, or would have but for log_only.
type Period struct {
	Start   time.Time `json:"start"`
	Calls   int       `json:"calls"`
	Denials int       `json:"denials"`
}

// A Call sums up a call, a push, a merge or anything that was denied. Line Seq of the record has the whole of it.
type Call struct {
	Seq    uint64    `json:"seq"`
	Time   time.Time `json:"time"`
	Event  string    `json:"event"`
	Client string    `json:"client,omitempty"`
	Tool   string    `json:"tool,omitempty"`
	// Summary is the start of the command, or else what was done and to what.
	Summary  string `json:"summary"`
	Verdict  string `json:"verdict,omitempty"`
	Rule     string `json:"rule,omitempty"`
	Approval string `json:"approval,omitempty"`
	Running  bool   `json:"running,omitempty"`
	ExitCode *int   `json:"exit_code,omitempty"`
	TimedOut bool   `json:"timed_out,omitempty"`
	Error    string `json:"error,omitempty"`

	id string
}

// Failed reports whether the call's command ended with an exit code other than 0.
func (c Call) Failed() bool { return c.ExitCode != nil && *c.ExitCode != 0 }

// A Tracker is safe for concurrent use, and its zero value is ready.
type Tracker struct {
	mu         sync.Mutex
	periods    [periods]Period // guarded by mu; a ring, by start time
	calls      []Call          // guarded by mu; oldest first
	forgeSeq   uint64          // guarded by mu
	forgeWrite string          // guarded by mu; the ID of the latest request that may change a forge
}

func slot(start time.Time) int { return int(start.Unix() / int64(periodLength.Seconds()) % periods) }

// Add takes note of a line that the sandbox has put in the record.
func (t *Tracker) Add(e audit.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if writesToForge(e) {
		t.forgeWrite = e.ID
	} else if e.Merged() || e.Event == audit.Branch || e.Event == audit.Result && e.ID == t.forgeWrite {
		t.forgeSeq = e.Seq
	}
	if e.Event == audit.Result {
		t.finish(e)
		return
	}
	if e.Event != audit.Call && e.Event != audit.Push && !e.Merged() && !e.Denied() || e.Event == audit.Approval {
		return
	}
	t.count(e.Time, e.Event == audit.Call, e.Denied())
	if len(t.calls) == maxCalls {
		// A call that still runs stays in view for as long as there is one that has ended.
		oldest := max(0, slices.IndexFunc(t.calls, func(c Call) bool { return !c.Running }))
		t.calls = slices.Delete(t.calls, oldest, oldest+1)
	}
	t.calls = append(t.calls, Call{
		Seq: e.Seq, Time: e.Time, Event: e.Event, Client: e.Client, Tool: e.Tool, Summary: summarize(e), id: e.ID,
		Verdict: e.Verdict, Rule: e.Rule, Approval: e.Approval, ExitCode: e.ExitCode, Error: e.Error,
		Running: (e.Event == audit.Call || e.Event == audit.Push) && e.Verdict != audit.Deny && e.Error == "" && e.DurationMS == 0,
	})
}

func writesToForge(e audit.Entry) bool {
	reads := strings.HasPrefix(e.Target, "GET ") || strings.HasPrefix(e.Op, "query")
	return e.Verdict != audit.Deny && (e.Event == audit.Push || e.Event == audit.API && !reads)
}

// finish needs mu held.
func (t *Tracker) finish(e audit.Entry) {
	for i := len(t.calls) - 1; i >= 0; i-- {
		c := &t.calls[i]
		if c.id != e.ID || !c.Running {
			continue
		}
		c.Running, c.ExitCode, c.TimedOut, c.Error = false, e.ExitCode, e.TimedOut, e.Error
		if c.Event == audit.Push && (e.Op == audit.PushRejected || e.Status >= 400) {
			c.Error = audit.PushRejected
		}
		if e.Verdict == audit.Deny {
			t.count(e.Time, false, c.Verdict != audit.LogOnly)
			c.Verdict, c.Rule = e.Verdict, e.Rule
		}
		return
	}
}

// count needs mu held.
func (t *Tracker) count(at time.Time, call, denial bool) {
	start := at.Truncate(periodLength)
	p := &t.periods[slot(start)]
	if !p.Start.Equal(start) {
		*p = Period{Start: start}
	}
	if call {
		p.Calls++
	}
	if denial {
		p.Denials++
	}
}

func summarize(e audit.Entry) string {
	text := cmp.Or(e.Command, e.Code)
	if text == "" {
		words := []string{cmp.Or(e.Op, e.Tool), e.Path, e.Target, e.Job}
		if e.Event != audit.Call {
			words[0] = e.Event
		}
		for _, ref := range e.Refs {
			words = append(words, strings.TrimPrefix(ref.Ref, "refs/heads/"))
		}
		if e.Evidence != nil {
			words = append(words, e.Evidence.Branch)
		}
		text = strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
	}
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return text
}

// Periods returns the counts of the hour up to now, oldest first.
func (t *Tracker) Periods(now time.Time) []Period {
	list := make([]Period, periods)
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range list {
		start := now.UTC().Truncate(periodLength).Add(time.Duration(i+1-periods) * periodLength)
		if list[i] = t.periods[slot(start)]; !list[i].Start.Equal(start) {
			list[i] = Period{Start: start}
		}
	}
	return list
}

// Calls returns the latest calls, newest first.
func (t *Tracker) Calls() []Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := append([]Call{}, t.calls...)
	slices.Reverse(list)
	return list
}

// LastForgeSeq returns the Seq of the latest line after which a pull request may stand differently.
func (t *Tracker) LastForgeSeq() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.forgeSeq
}
