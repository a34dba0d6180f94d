package httpapi_test

import (
	"bufio"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/serve/servetest"
)

func TestRecordAndCheckRoutes(t *testing.T) {
	g := servetest.Start(t)
	for _, step := range []struct {
		client, method, route, body string
		status                      int
		want                        string
	}{
		{"agent", "POST", bash, `{"command":"echo Needle"}`, 200, "Needle"},
		{"agent", "POST", bash, `{"command":"git push origin main"}`, 403, "forbid_git_push"},
		{"operator", "GET", "/v1/record?text=nEEDLE&sandbox=b*&client=agent&since=1h", "", 200, `"command":"echo Needle"`},
		{"operator", "GET", "/v1/record?verdict=deny&limit=1", "", 200, "git push origin main"},
		{"operator", "GET", "/v1/record?limit=1", "", 200, "next_before"},
		{"operator", "GET", "/v1/record?until=1h", "", 200, `{"events":[]}`},
		{"operator", "GET", "/v1/record?since=soon", "", 400, "since must be"},
		{"operator", "GET", "/v1/record?since=1h&until=2h", "", 400, "earlier"},
		{"operator", "GET", "/v1/record?verdict=no", "", 400, "verdict"},
		{"operator", "GET", "/v1/record?sandbox=[", "", 400, "pattern"},
		{"operator", "GET", "/v1/record?limit=501", "", 400, "limit"},
		{"operator", "GET", "/v1/record?before=-1", "", 400, "before"},
		{"operator", "GET", "/v1/record/1", "", 200, `{"event":{"v":1,"seq":1,`},
		{"operator", "GET", "/v1/record/99999", "", 404, "no line"},
		{"operator", "POST", "/v1/record/verification", "", 200, `"ok":true`},
		{"operator", "GET", "/v1/record/verification", "", 200, `"ok":true`},
		{"operator", "GET", "/v1/events?after=x", "", 400, "after"},
		{"operator", "POST", box + "/check", `{"command":"touch tried"}`, 200, `{"verdict":"allow"`},
		{"operator", "POST", box + "/check", `{"command":"ls; git push origin main","client":"agent"}`, 200, `{"verdict":"deny","rule":"forbid_git_push"`},
		{"operator", "GET", "/v1/record?client=operator&text=ls%3B", "", 200, `"event":"check"`},
		{"operator", "POST", box + "/check", `{"command":" "}`, 400, "give a command"},
		{"operator", "POST", box + "/check", `{"command":"ls","client":"nobody"}`, 400, "no client"},
		{"operator", "POST", box + "/check", `{"command":"ls","cwd":"here"}`, 400, "absolute"},
		{"agent", "POST", box + "/check", `{"command":"ls"}`, 403, "only an operator"},
		{"agent", "GET", "/v1/events", "", 403, "only an operator"},
		{"agent", "GET", "/v1/record", "", 403, "only an operator"},
		{"agent", "GET", "/v1/record/1", "", 403, "only an operator"},
		{"agent", "GET", "/v1/record/verification", "", 403, "only an operator"},
	} {
		if got := do(t, g, step.client, step.method, step.route, step.body); got.status != step.status || !strings.Contains(got.body, step.want) {
			t.Errorf("%s %s %s: got %d %.300q, want %d with %q", step.method, step.route, step.body, got.status, got.body, step.status, step.want)
		}
	}
	if _, err := os.Stat(filepath.Join(g.Workspace, "tried")); err == nil {
		t.Error("a command that was only tried has run")
	}
}

func TestEventsMissNothing(t *testing.T) {
	g := servetest.Start(t)
	// readUntil reads on to the call of command, and fails if a seq is skipped or repeated.
	readUntil := func(lines *bufio.Scanner, seq uint64, command string) {
		t.Helper()
		for lines.Scan() {
			if data, found := strings.CutPrefix(lines.Text(), "data: "); found {
				var e gateway.Event
				if err := json.Unmarshal([]byte(data), &e); err != nil || seq != 0 && e.Seq != seq {
					t.Fatalf("got %s, %v, want seq %d", data, err, seq)
				}
				if seq = e.Seq + 1; e.Command == command {
					return
				}
			}
		}
		t.Fatalf("the stream ended before %q: %v", command, lines.Err())
	}
	follow := func(route string, headers ...string) *bufio.Scanner {
		response := open(t, g, "operator", "GET", route, nil, headers...)
		t.Cleanup(func() { _ = response.Body.Close() })
		return bufio.NewScanner(response.Body)
	}
	live := follow("/v1/events")
	do(t, g, "agent", "POST", bash, `{"command":"echo first"}`)
	readUntil(live, 0, "echo first")

	g.Restart() // It must not wait for the open stream.
	resumed := follow("/v1/events?after=0", "Last-Event-ID", "1")
	for range 1100 { // More than memory holds.
		do(t, g, "operator", "GET", "/v1/record?limit=0", "")
	}
	do(t, g, "agent", "POST", bash, `{"command":"echo last"}`)
	readUntil(resumed, 2, "echo last")
	readUntil(follow("/v1/events?after=0"), 1, "echo last")
}
