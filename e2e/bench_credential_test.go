package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// eventClient takes turns at both base URLs on kept connections, and prints four medians in milliseconds:
// a small request and an event's delay, directly and then through the gateway. Requests are as far apart as events.
const eventClient = `
import http.client, os, statistics, sys, time, urllib.parse
bases = [urllib.parse.urlsplit(url) for url in (sys.argv[1], os.environ["BILLING_URL"])]
ways = [(http.client.HTTPConnection(base.netloc), base.path, [], []) for base in bases]
for turn in range(20):
    for connection, path, requests, events in ways:
        for _ in range(20):
            time.sleep(0.002)
            began = time.time_ns()
            connection.request("POST", path + "/small", b"{}")
            assert connection.getresponse().read() == b"{}"
            requests.append(time.time_ns() - began)
        connection.request("POST", path + "/events", b"{}")
        for line in connection.getresponse():
            if line.startswith(b"data: "):
                events.append(time.time_ns() - int(line[6:]))
print(*(statistics.median(times) / 1e6 for way in ways for times in way[2:]))
`

// BenchmarkStreamedEvent compares the time from an API's sending an event to its arrival in a sandbox, through
// a credential, with a small request straight to that API. The sandbox shares the machine's network, so one client does both.
func BenchmarkStreamedEvent(b *testing.B) {
	rig.Need(b, rig.Program("python3", "python3"))
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/api/small" {
			_, _ = w.Write(body)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for range 20 {
			_ = http.NewResponseController(w).Flush()
			time.Sleep(2 * time.Millisecond)
			_, _ = fmt.Fprintf(w, "data: %d\n\n", time.Now().UnixNano())
		}
	}))
	b.Cleanup(api.Close)
	s := &sandbox{name: "box", dir: rig.Dir(b), settings: []string{"local: {network: host}", "path: [/usr/bin]", spawnOn}}
	serve(b, setup{sandboxes: []*sandbox{s}, env: []string{"BILLING_TOKEN=" + billingToken}, settings: []string{billing(api.URL, "token_env: BILLING_TOKEN, sandboxes: [box]")}})
	s.put(b, "client.py", eventClient)
	var directRequest, directEvent, request, event float64
	for b.Loop() {
		_, err := fmt.Sscan(s.sh(b, "python3 client.py "+api.URL+"/api"), &directRequest, &directEvent, &request, &event)
		noError(b, err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(directRequest, "direct-request-ms")
	b.ReportMetric(directEvent, "direct-event-ms")
	b.ReportMetric(request, "gateway-request-ms")
	b.ReportMetric(event, "gateway-event-ms")
	b.ReportMetric(event/directRequest, "times-direct-request")
}
