package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// serveForDrain restarts the gateway of serveWays with its own drain time.
func serveForDrain(t *testing.T, drainTime string) (*sandbox, ways) {
	t.Helper()
	s := onLocal(t)
	w := serveWays(t, s)
	g := s.gateway
	g.stop(t, syscall.SIGTERM)
	g.env = append(g.env, "SANDGATE_LIMITS_DRAIN_TIME="+drainTime)
	g.launch(t)
	var address struct{ SSH string }
	noError(t, json.Unmarshal([]byte(g.read("state/address.json")), &address))
	_, port, _ := strings.Cut(address.SSH, ":")
	noError(t, json.Unmarshal([]byte(port), &w.sshDoor.SSH.Port))
	return s, w
}

// beginAtEveryDoor returns once a command waits for the file go at each door.
// ended waits for them, and gives what each caller was left with.
func beginAtEveryDoor(t *testing.T, s *sandbox, w ways) (ended func() map[string]outcome) {
	const script = "echo >>arrived; until test -e go; do sleep 0.05; done; echo finished"
	mcpCall := input{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": input{"name": "sandbox_bash", "arguments": input{"command": script}}}
	overMCP, overHTTP := s.gateway.newRequest(t, "agent", "POST", "/mcp", mcpCall.reader(t)), s.toolRequest(t, "sandbox_bash", input{"command": script})
	overMCP.Header.Set("Accept", "application/json, text/event-stream")
	var calls sync.WaitGroup
	var web, mcp, ssh, docker outcome
	calls.Go(func() { web.stdout = string(send(overHTTP).body) })
	calls.Go(func() { mcp.stdout = string(send(overMCP).body) })
	calls.Go(func() { ssh = finish(t, w.sshDoor.python(t, script)) })
	calls.Go(func() { docker = finish(t, w.dockerDoor.python(t, script)) })
	eventually(t, "all have started", func() bool {
		arrived, _ := os.ReadFile(s.path("arrived"))
		return len(arrived) == 4
	})
	return func() map[string]outcome {
		calls.Wait()
		return map[string]outcome{"http": web, "mcp": mcp, "ssh": ssh, "docker": docker}
	}
}

func (g *gateway) beginDrain(t *testing.T) {
	t.Helper()
	noError(t, g.cmd.Process.Signal(syscall.SIGTERM))
	eventually(t, "it is not ready", func() bool { return g.request(t, "", "GET", "/readyz", nil).status == http.StatusServiceUnavailable })
}

func (g *gateway) exitsCleanly(t *testing.T) {
	t.Helper()
	g.stop(t, syscall.Signal(0))
	equal(t, "serve's exit code", g.cmd.ProcessState.ExitCode(), 0)
}

func TestDrainLetsRunningCallsFinish(t *testing.T) {
	t.Parallel()
	s, w := serveForDrain(t, "1h")
	g := s.gateway
	s.call(t, "sandbox_bash", input{"command": "sleep 300", "background": true}).job(t)
	ended := beginAtEveryDoor(t, s, w)
	g.beginDrain(t)
	g.request(t, "", "GET", "/healthz", nil).ok(t)
	refusesAtEveryDoor(t, s, w, "", http.StatusServiceUnavailable, "the gateway is stopping")
	g.cli(t, "lock", s.name)

	writeFile(t, s.path("go"), "")
	for door, out := range ended() {
		contains(t, door, out.stdout, "finished")
		equal(t, door+"'s exit code", out.code, 0)
	}
	g.exitsCleanly(t)
}

func TestDrainTellsThoseItCutsOff(t *testing.T) {
	t.Parallel()
	for name, drainTime := range map[string]string{"the time is up": "100ms", "a second signal": "1h"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, w := serveForDrain(t, drainTime)
			ended := beginAtEveryDoor(t, s, w)
			if drainTime == "1h" {
				s.gateway.beginDrain(t)
			}
			noError(t, s.gateway.cmd.Process.Signal(syscall.SIGTERM))
			outcomes := ended()
			for door, out := range outcomes {
				contains(t, door, out.stdout+out.stderr, "the gateway is stopping and ended this", "may have run in part")
			}
			equal(t, "ssh's exit code", outcomes["ssh"].code, 125)
			equal(t, "docker's exit code", outcomes["docker"].code, 125)
			s.gateway.exitsCleanly(t)
		})
	}
}
