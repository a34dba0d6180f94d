package e2e

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// repeatable returns a call of a tool that must succeed. It keeps a connection
// of its own, and may be made from any goroutine.
func (s *sandbox) repeatable(t testing.TB, tool string, in input) func() {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{}, Timeout: patience}
	t.Cleanup(client.CloseIdleConnections)
	first := s.toolRequest(t, tool, in)
	return func() {
		req := first.Clone(t.Context())
		req.Body, _ = first.GetBody() // It is in memory.
		if r := sendBy(client, req); r.status != http.StatusOK || r.ExitCode != 0 {
			t.Errorf("got %d %s, want success", r.status, brief(string(r.body)))
		}
	}
}

func (s *sandbox) callsTrue(t testing.TB) func() {
	return s.repeatable(t, "sandbox_bash", input{"command": "/bin/true"})
}

func (c sdk) callsTrue(t testing.TB) func() {
	call := func() { equal(t, "the result", c.execute(t, "/bin/true"), outcome{}) }
	call()
	return call
}

// BenchmarkWarmCall compares sandbox_bash over HTTP with the Strands SDK going
// directly to the same sandbox, and with a bash that is in no sandbox. inside-ms
// is what that bash takes in the sandbox, under the spawn check, with no call to make.
func BenchmarkWarmCall(b *testing.B) {
	onBoth(b, func(b *testing.B, s *sandbox, w ways) {
		bare := func() {
			_, err := w.direct.command(b, "/bin/bash", "-c", "/bin/true").Output()
			noError(b, err)
		}
		const calls = 50
		inside := s.repeatable(b, "sandbox_bash", input{"command": strings.Repeat("bash -c /bin/true\n", calls)})
		ms := inTurns(b, 15, rival{1, w.direct.sdk(b).callsTrue(b)}, rival{calls, s.callsTrue(b)}, rival{calls, bare}, rival{1, inside})
		b.ReportMetric(ms[0], "stock-ms")
		b.ReportMetric(ms[1], "gateway-ms")
		b.ReportMetric(ms[2], "bare-ms")
		b.ReportMetric(ms[3]/calls, "inside-ms")
		b.ReportMetric(ms[0]/ms[1], "times-faster")
		b.ReportMetric(ms[1]/ms[2], "times-bare")
	})
}

// BenchmarkStrReplace compares sandbox_file_editor over HTTP with the SDK's own.
func BenchmarkStrReplace(b *testing.B) {
	const tool = "sandbox_file_editor"
	onBoth(b, func(b *testing.B, s *sandbox, w ways) {
		// toAndFro changes a word in a new file, and at its next call changes it back.
		toAndFro := func(name string, prepare func(input) func()) func() {
			s.sh(b, "{ seq 100; echo left; seq 100; } >"+name)
			edit := func(from, to string) func() {
				return prepare(input{"command": "str_replace", "path": s.path(name), "old_str": from, "new_str": to})
			}
			next, after := edit("left", "right"), edit("right", "left")
			return func() {
				next()
				next, after = after, next
			}
		}
		c := w.direct.sdk(b)
		stock := toAndFro("stock.txt", func(in input) func() {
			return func() { c.do(b, sdkCall{Method: "tool", Steps: []sdkStep{{tool, in}}}) }
		})
		gateway := toAndFro("gateway.txt", func(in input) func() { return s.repeatable(b, tool, in) })
		stock()
		gateway()
		contains(b, "what stock Strands wrote", s.get(b, "stock.txt"), "right")
		contains(b, "what the gateway wrote", s.get(b, "gateway.txt"), "right")
		ms := inTurns(b, 9, rival{1, stock}, rival{50, gateway})
		b.ReportMetric(ms[0], "stock-ms")
		b.ReportMetric(ms[1], "gateway-ms")
		b.ReportMetric(ms[0]/ms[1], "times-faster")
	})
}

// BenchmarkEightCallers compares the commands a second that eight callers get.
func BenchmarkEightCallers(b *testing.B) {
	onBoth(b, func(b *testing.B, s *sandbox, w ways) {
		var stock, gateway []func()
		for range 8 {
			stock, gateway = append(stock, w.direct.sdk(b).callsTrue(b)), append(gateway, s.callsTrue(b))
		}
		var without, through tally
		for b.Loop() {
			for range 3 {
				without.add(time.Second, stock)
				through.add(time.Second, gateway)
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(without.rate(), "stock/s")
		b.ReportMetric(through.rate(), "gateway/s")
		b.ReportMetric(through.rate()/without.rate(), "times-as-many")
	})
}

// A tally counts calls, and the time that they took together.
type tally struct {
	calls atomic.Int64
	spent time.Duration
}

// add runs all callers at once, each again and again until the period is over.
func (t *tally) add(period time.Duration, callers []func()) {
	began := time.Now()
	var all sync.WaitGroup
	for _, call := range callers {
		all.Go(func() {
			for time.Since(began) < period {
				call()
				t.calls.Add(1)
			}
		})
	}
	all.Wait()
	t.spent += time.Since(began)
}

func (t *tally) rate() float64 { return float64(t.calls.Load()) / t.spent.Seconds() }
