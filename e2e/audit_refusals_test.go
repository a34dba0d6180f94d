package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestForbiddenOperationsAreRecorded(t *testing.T) {
	t.Parallel()
	g := start(t, onLocal(t)).gateway
	for name, c := range map[string]struct{ client, method, path, body, event, op string }{
		"remove":               {"agent", "DELETE", "/v1/sandboxes/box", "", "sandbox", "remove"},
		"stop":                 {"agent", "POST", "/v1/sandboxes/box/stop", "", "sandbox", "stop"},
		"an operator's remove": {"operator", "DELETE", "/v1/sandboxes/box", "", "sandbox", "remove"},
		"create":               {"agent", "POST", "/v1/sandboxes", `{"name":"task","template":"small"}`, "sandbox", "add"},
		"register":             {"agent", "POST", "/v1/sandboxes", `{"name":"task","docker":{"container":"c"}}`, "sandbox", "add"},
		"doctor":               {"agent", "GET", "/v1/doctor", "", "gateway", "doctor"},
		"metrics":              {"agent", "GET", "/metrics", "", "gateway", "metrics"},
	} {
		t.Run(name, func(t *testing.T) {
			want := recordLine{Event: c.event, Op: c.op, Client: c.client, Door: "http", Verdict: "deny", Error: "forbidden"}
			if strings.Contains(c.path, "/box") {
				want.Sandbox = "box"
			}
			before := len(g.recordLines(t, want))
			g.request(t, c.client, c.method, c.path, strings.NewReader(c.body)).refused(t, http.StatusForbidden)
			equal(t, "the new lines like "+brief(want), len(g.recordLines(t, want))-before, 1)
		})
	}
}

// refusalsByDoor stops the gateway, so that the record is complete, and counts its refusals of one kind.
func (g *gateway) refusalsByDoor(t testing.TB, client, code string) map[string]int {
	t.Helper()
	g.stop(t, syscall.SIGTERM)
	counts := map[string]int{}
	for _, line := range g.recordLines(t, recordLine{Event: "refused", Error: code}) {
		equal(t, "the client of a refusal at "+line.Door, line.Client, client)
		counts[line.Door]++
	}
	return counts
}

func TestFailedLoginsAreRecorded(t *testing.T) {
	t.Parallel()
	const wrongToken = "a-token-that-no-client-has"
	s := onLocal(t)
	w := serveWays(t, s)
	g := s.gateway
	routes := []string{"GET /v1/sandboxes", "POST " + s.route("sandbox_bash"), "GET " + s.route("files?path=/a"), "PUT " + s.route("lock"), "GET /metrics"}
	for _, route := range append(routes, "POST /mcp") {
		method, path, _ := strings.Cut(route, " ")
		req := g.newRequest(t, "", method, path, nil)
		send(req).refused(t, http.StatusUnauthorized)
		req.Header.Set("Authorization", "Bearer "+wrongToken)
		send(req).refused(t, http.StatusUnauthorized)
	}

	// Each login first offers a key that no client has. Only the second login fails.
	login := func() int {
		cmd := w.sshDoor.ssh(t, "true")
		cmd.Args = slices.Insert(cmd.Args, 1, "-i", rig.NewKey(t))
		return finish(t, cmd).code
	}
	equal(t, "the exit code with a good key", login(), 0)
	w.sshDoor.SSH.IdentityFile = rig.NewKey(t)
	equal(t, "the exit code with no good key", login(), 255)

	counts := g.refusalsByDoor(t, "", "unauthorized")
	equal(t, "the lines for HTTP", counts["http"], 2*len(routes))
	equal(t, "the lines for MCP", counts["mcp"], 2)
	equal(t, "the lines for SSH", counts["ssh"], 1)
	lacks(t, "the record", g.recordText(), wrongToken)
	lacks(t, "the log", g.log(), wrongToken)
}

func TestLimitedCallsAreRecorded(t *testing.T) {
	t.Parallel()
	s, w := serveLimited(t, "max_concurrent_calls: 1")
	running := s.stream(t, input{"command": "echo up; sleep 300"})
	refusesAtEveryDoor(t, s, w, "", http.StatusTooManyRequests, "max_concurrent_calls")
	s.file(t, "GET", "a", nil).refused(t, http.StatusTooManyRequests)
	noError(t, running.Close())

	counts := s.gateway.refusalsByDoor(t, "agent", "too_many")
	for door, want := range map[string]int{"http": 2, "mcp": 1, "ssh": 1, "docker": 1} {
		equal(t, "the lines for "+door, counts[door], want)
	}
}

func TestUnreachableNamesAreRecorded(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	w := serveWays(t, s)
	g := s.gateway
	g.reload(t, "    sandboxes: [box]\n", "")

	s.bash(t, "true").refused(t, http.StatusNotFound)
	s.file(t, "GET", "a", nil).refused(t, http.StatusNotFound)
	g.bashAs(t, "agent", "absent", "true").refused(t, http.StatusNotFound)
	g.request(t, "agent", "POST", "/mcp/box", input{}.reader(t)).refused(t, http.StatusNotFound)
	sshEnded(t, w.sshDoor.feed(t, "", "true"), 125, "no sandbox")
	contains(t, "the Docker door", w.dockerDoor.feed(t, "", "true").stderr, "No such container")

	counts := g.refusalsByDoor(t, "agent", "not_found")
	for door, want := range map[string]int{"http": 3, "mcp": 1, "ssh": 1, "docker": 1} {
		equal(t, "the lines for "+door, counts[door], want)
	}
}

func TestFloodOfRefusalsIsCounted(t *testing.T) {
	t.Parallel()
	const calls = 500
	g := start(t, onLocal(t)).gateway
	refused, skipped := recordLine{Event: "refused", Error: "unauthorized"}, recordLine{Event: "skipped", Op: "unauthorized"}
	flood := func() {
		req := g.newRequest(t, "", "GET", "/v1/sandboxes", nil)
		for range calls {
			send(req).refused(t, http.StatusUnauthorized)
		}
	}

	flood()
	if lines := len(g.recordLines(t, refused)); lines < 50 || lines > calls/2 {
		t.Fatalf("%d refusals left %d lines, want about 100", calls, lines)
	}
	g.bashAs(t, "agent", "absent", "true").refused(t, http.StatusNotFound)
	g.hasRecorded(t, recordLine{Event: "refused", Error: "not_found"})
	g.awaitRecord(t, skipped)

	flood()
	g.stop(t, syscall.SIGTERM)
	total := len(g.recordLines(t, refused))
	for _, line := range g.recordLines(t, skipped) {
		total += line.Count
	}
	equal(t, "the refusals that are recorded or counted", total, 2*calls)
	contains(t, "the report", g.cli(t, "audit", "--verify"), "OK: ")
}
