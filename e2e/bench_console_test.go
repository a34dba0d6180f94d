package e2e

import (
	"bufio"
	"context"
	"html"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	watchOnPage = regexp.MustCompile(`data-watch="([^"]*)"`)
	livePart    = regexp.MustCompile(`<[^>]* data-live[^>]*>`)
	partSource  = regexp.MustCompile(`data-src="([^"]*)"`)
)

// A liveTab makes the requests that the console's script makes for one page. It draws
// nothing, since that is the work of the operator's own device.
type liveTab struct {
	stream *http.Request
	parts  map[string]*http.Request // by address
}

func (v consoleClient) liveTab(t testing.TB, path string) liveTab {
	t.Helper()
	resp, page := v.fetch(t, "GET", path, nil)
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("%s gave %s", path, resp.Status)
	}
	tab := liveTab{v.request(t, "GET", "/ui/events?watch="+watchOnPage.FindStringSubmatch(page)[1], nil), map[string]*http.Request{}}
	for _, part := range livePart.FindAllString(page, -1) {
		address := path
		if source := partSource.FindStringSubmatch(part); source != nil {
			address = html.UnescapeString(source[1])
		}
		tab.parts[address] = v.request(t, "GET", address, nil, "Sandgate-Live", "1")
	}
	return tab
}

// follow reads the live parts again at each change, until ctx ends.
func (tab liveTab) follow(ctx context.Context, t testing.TB, transport http.RoundTripper, reads *atomic.Int64) {
	get := func(req *http.Request, read func(io.Reader)) {
		resp, err := transport.RoundTrip(req.Clone(ctx))
		if err != nil {
			if ctx.Err() == nil {
				t.Error(err)
			}
			return
		}
		defer resp.Body.Close()
		equal(t, "the status of "+req.URL.Path, resp.StatusCode, http.StatusOK)
		read(resp.Body)
	}
	get(tab.stream, func(stream io.Reader) {
		for lines := bufio.NewScanner(stream); lines.Scan(); {
			if !strings.HasSuffix(lines.Text(), "change") {
				continue
			}
			for _, part := range tab.parts {
				get(part, func(body io.Reader) { _, _ = io.Copy(io.Discard, body) })
				reads.Add(1)
			}
		}
	})
}

// BenchmarkConsoles compares a warm call with no console open, and with twenty spread over the pages
// that its calls change, beside a console and a feed that nobody reads. It gives the ratio of the
// means as well, since the median hides a pause that comes once a second.
func BenchmarkConsoles(b *testing.B) {
	const consoles, turns, turn = 20, 6, 3 * time.Second
	s := start(b, onDocker(b), spawnOn)
	g, call := s.gateway, s.callsTrue(b)
	callFor := func(d time.Duration) (times []time.Duration) {
		for began := time.Now(); time.Since(began) < d; {
			times = append(times, timed(call))
		}
		return times
	}
	callFor(turn)
	v := g.signIn(b, "operator")
	var tabs []liveTab
	for _, path := range []string{"/ui/", "/ui/sandboxes", "/ui/sandboxes/" + s.name, "/ui/record"} {
		tabs = append(tabs, v.liveTab(b, path))
	}
	stalled := []*http.Request{tabs[1].stream, g.newRequest(b, "operator", "GET", "/v1/events", nil)}
	transport := &http.Transport{MaxIdleConnsPerHost: 2 * consoles}
	defer transport.CloseIdleConnections()

	var reads atomic.Int64
	watched := func() []time.Duration {
		var open sync.WaitGroup
		defer open.Wait()
		ctx, closeAll := context.WithCancel(b.Context())
		defer closeAll()
		for _, req := range stalled {
			resp, err := transport.RoundTrip(req.Clone(ctx))
			noError(b, err)
			defer resp.Body.Close()
			equal(b, "the status of "+req.URL.Path, resp.StatusCode, http.StatusOK)
		}
		for i := range consoles {
			open.Go(func() { tabs[i%len(tabs)].follow(ctx, b, transport, &reads) })
			callFor(time.Second / consoles) // People do not all open theirs at one instant.
		}
		return callFor(turn)
	}
	var with, without []time.Duration
	for b.Loop() {
		for range turns {
			without, with = append(without, callFor(turn)...), append(with, watched()...)
		}
	}
	if reads.Load() == 0 {
		b.Error("no console read its page again")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMillis(without), "none-ms")
	b.ReportMetric(medianMillis(with), "twenty-ms")
	b.ReportMetric(medianMillis(with)/medianMillis(without), "times-none")
	b.ReportMetric(float64(len(without))/float64(len(with)), "mean-times-none")
}
