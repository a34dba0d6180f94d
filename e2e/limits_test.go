package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
)

// serveLimited serves a local sandbox at every door, under limits.
func serveLimited(t *testing.T, limits string) (*sandbox, ways) {
	t.Helper()
	s := onLocal(t)
	w := serveWays(t, s)
	s.sh(t, "true")
	s.gateway.reload(t, "\nclients:", "\nlimits: {"+limits+"}\nclients:")
	return s, w
}

// refusesAtEveryDoor checks that script does not run, and that each caller is told cause.
func refusesAtEveryDoor(t *testing.T, s *sandbox, w ways, script string, status int, cause string) {
	t.Helper()
	script = "touch ran; " + script
	mcpCall := input{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": input{"name": "sandbox_bash", "arguments": input{"command": script}}}
	s.bash(t, script).refused(t, status, cause)
	s.gateway.request(t, "agent", "POST", "/mcp", mcpCall.reader(t)).refused(t, status, cause)
	for _, door := range []way{w.sshDoor, w.dockerDoor} {
		sshEnded(t, finish(t, door.python(t, script)), 125, "sandgate: ", cause)
	}
	_, err := os.Stat(s.path("ran"))
	equal(t, "whether nothing ran", os.IsNotExist(err), true)
}

func retryAfter(t *testing.T, s *sandbox) string {
	t.Helper()
	resp, err := http.DefaultClient.Do(s.toolRequest(t, "sandbox_bash", input{"command": "true"}))
	noError(t, err)
	defer resp.Body.Close()
	return resp.Header.Get("Retry-After")
}

func TestLimitOnBodies(t *testing.T) {
	t.Parallel()
	s, w := serveLimited(t, "max_body_bytes: 2000")
	refusesAtEveryDoor(t, s, w, "#"+strings.Repeat("x", 2000), http.StatusRequestEntityTooLarge, "max_body_bytes")
	large := strings.Repeat("x", 5000)
	s.put(t, "large", large)
	equal(t, "stdin", w.sshDoor.feed(t, large, "cat").stdout, large)
}

func TestLimitOnConcurrentCalls(t *testing.T) {
	t.Parallel()
	s, w := serveLimited(t, "max_concurrent_calls: 1")
	g := s.gateway
	running := s.stream(t, input{"command": "echo up; sleep 300"})
	refusesAtEveryDoor(t, s, w, "", http.StatusTooManyRequests, "max_concurrent_calls")
	equal(t, "Retry-After", retryAfter(t, s), "1")
	cancellation := g.newRequest(t, "agent", "POST", "/mcp", input{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": input{"requestId": 1}}.reader(t))
	cancellation.Header.Set("Accept", "application/json, text/event-stream")
	send(cancellation).ok(t)

	// The operator has an allowance of its own, and locks even when that is used up.
	own := g.newRequest(t, "operator", "POST", s.route("sandbox_bash"), input{"command": "echo up; sleep 300"}.reader(t))
	own.Header.Set("Accept", "application/x-ndjson")
	resp, err := http.DefaultClient.Do(own)
	noError(t, err)
	defer resp.Body.Close()
	equal(t, "the operator's status", resp.StatusCode, http.StatusOK)
	g.request(t, "operator", "GET", "/v1/sandboxes", nil).refused(t, http.StatusTooManyRequests)
	g.cli(t, "unlock", s.name)
	g.cli(t, "lock", s.name)

	noError(t, running.Close())
	s.await(t, "true")
}

func TestLimitOnRate(t *testing.T) {
	t.Parallel()
	s, w := serveLimited(t, "max_calls_per_second: 1")
	g := s.gateway
	// However slow the machine, some call follows another within the second.
	list := func() reply { return g.request(t, "agent", "GET", "/v1/sandboxes", nil) }
	eventually(t, "HTTP refuses", func() bool { return strings.Contains(list().Error, "max_calls_per_second") })
	eventually(t, "it says when to retry", func() bool { return retryAfter(t, s) == "1" })
	eventually(t, "MCP refuses", func() bool {
		return g.request(t, "agent", "POST", "/mcp", input{}.reader(t)).status == http.StatusTooManyRequests
	})
	for _, door := range []way{w.sshDoor, w.dockerDoor} {
		eventually(t, "the door refuses", func() bool {
			list()
			out := door.feed(t, "", "true")
			return out.code == 125 && strings.Contains(out.stderr, "max_calls_per_second")
		})
	}
	for range 5 {
		g.request(t, "operator", "PUT", s.route("lock"), input{"state": "locked"}.reader(t)).ok(t)
	}
	s.await(t, "true")
}

func TestLimitsLeaveRoomForRealUse(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	s.sh(t, "mkfifo gate")
	const callers = 200
	var calls sync.WaitGroup
	for range callers {
		req := s.toolRequest(t, "sandbox_bash", input{"command": "exec 3<>gate; echo >>arrived; read line <&3"})
		calls.Go(func() { equal(t, "a caller's status", send(req).status, http.StatusOK) })
	}
	eventually(t, "all run at once", func() bool {
		arrived, _ := os.ReadFile(s.path("arrived"))
		return len(arrived) == callers
	})
	noError(t, os.WriteFile(s.path("gate"), []byte(strings.Repeat("\n", callers)), 0o600))
	calls.Wait()
	req := s.gateway.newRequest(t, "agent", "GET", s.route("lock"), nil)
	for range 3000 {
		send(req).ok(t)
	}
}
