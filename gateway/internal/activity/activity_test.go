package activity

import (
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
)

func TestCountsTheLastHour(t *testing.T) {
	var tracker Tracker
	now := time.Date(2030, 1, 1, 12, 0, 30, 0, time.UTC)
	for _, e := range []audit.Entry{
		{Time: now.Add(-time.Hour), Event: audit.Call},
		{Time: now.Add(-70 * time.Minute), Event: audit.Call},
		{Time: now.Add(-2 * time.Minute), Event: audit.Call, Verdict: audit.Deny},
		{Time: now, Event: audit.Call, ID: "a", Verdict: audit.LogOnly},
		{Time: now, Event: audit.Result, ID: "a", Verdict: audit.LogOnly},
		{Time: now, Event: audit.Spawn, Verdict: audit.Deny},
		{Time: now, Event: audit.Lock},
	} {
		tracker.Add(e)
	}
	for i, got := range tracker.Periods(now) {
		if want := map[int][2]int{periods - 2: {1, 1}, periods - 1: {1, 2}}[i]; want != [2]int{got.Calls, got.Denials} {
			t.Errorf("period %d is %+v, want %v", i, got, want)
		}
	}
}

func TestKeepsARunningCallInView(t *testing.T) {
	var tracker Tracker
	now := time.Now()
	tracker.Add(audit.Entry{Time: now, Event: audit.Call, ID: "slow", Command: strings.Repeat("é", 1000)})
	for range 3 * maxCalls {
		tracker.Add(audit.Entry{Time: now, Event: audit.Call, ID: "quick", Command: "true"})
		tracker.Add(audit.Entry{Time: now, Event: audit.Result, ID: "quick", ExitCode: new(0)})
	}
	calls := tracker.Calls()
	if len(calls) != maxCalls || calls[0].Running || !calls[maxCalls-1].Running || len(calls[maxCalls-1].Summary) > maxText+len("…") {
		t.Fatalf("calls: %+v", calls)
	}
	tracker.Add(audit.Entry{Time: now, Event: audit.Result, ID: "slow", ExitCode: new(3)})
	if slow := tracker.Calls()[maxCalls-1]; slow.Running || *slow.ExitCode != 3 {
		t.Errorf("after its result: %+v", slow)
	}
}

func TestOnlyAFinishedWriteChangesTheForge(t *testing.T) {
	var tracker Tracker
	for i, c := range []struct {
		request audit.Entry
		changes bool
	}{
		{audit.Entry{Event: audit.API, Target: "GET /repos/acme/app/pulls/1"}, false},
		{audit.Entry{Event: audit.API, Target: "POST /graphql", Op: "query PullRequest"}, false},
		{audit.Entry{Event: audit.Credential, Target: "POST /v1/messages"}, false},
		{audit.Entry{Event: audit.Push}, true},
		{audit.Entry{Event: audit.API, Target: "POST /repos/acme/app/pulls"}, true},
	} {
		c.request.Time, c.request.ID = time.Now(), strings.Repeat("x", i+1)
		tracker.Add(c.request)
		result := audit.Entry{Seq: uint64(i + 1), Event: audit.Result, ID: c.request.ID, Status: 200}
		if tracker.Add(result); (tracker.LastForgeSeq() == result.Seq) != c.changes {
			t.Errorf("after %+v, the last Seq is %d", c.request, tracker.LastForgeSeq())
		}
	}
}
