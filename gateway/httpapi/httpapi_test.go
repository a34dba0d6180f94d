package httpapi_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/serve/servetest"
)

const (
	box  = "/v1/sandboxes/box"
	bash = box + "/sandbox_bash"
)

// open sends a request as client, or with no token if that is empty. Headers are name and value in turn.
func open(t *testing.T, g *servetest.Gateway, client, method, route string, body io.Reader, headers ...string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, g.URL+route, body)
	if err != nil {
		t.Fatal(err)
	}
	if client != "" {
		request.Header.Set("Authorization", "Bearer "+g.Token(client))
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

type reply struct {
	status int
	header http.Header
	body   string
}

func do(t *testing.T, g *servetest.Gateway, client, method, route, body string, headers ...string) reply {
	t.Helper()
	response := open(t, g, client, method, route, strings.NewReader(body), headers...)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(text)}
}

func TestRoutes(t *testing.T) {
	g := servetest.Start(t)
	file := box + "/files?path=" + url.QueryEscape(g.Workspace+"/a b+c")
	huge := strings.Repeat(" ", servetest.MaxBody+1)
	for _, step := range []struct {
		client, method, route, body string
		status                      int
		want                        string
	}{
		{"", "GET", "/healthz", "", 200, "ok"},
		{"", "GET", "/readyz", "", 200, "ok"},
		{"", "GET", "/", "", 404, "not_found"},
		{"", "GET", "/v1//sandboxes", "", 404, "not_found"},
		{"", "GET", "/v1/sandboxes", "", 401, "unauthorized"},
		{"", "POST", bash, `{"command":"true"}`, 401, "unauthorized"},
		{"", "POST", "/mcp", "{}", 401, "unauthorized"},
		{"agent", "GET", "/mcp", "", 405, "method_not_allowed"},
		{"agent", "POST", "/mcp/annex", "{}", 404, "not_found"},
		{"agent", "POST", "/mcp", huge, 413, "max_body_bytes"},
		{"agent", "GET", "/v1/sandboxes", "", 200, `{"sandboxes":[{"name":"box"`},
		{"agent", "POST", bash, `{"command":"echo '<é>'; exit 3"}`, 200, `"exit_code":3`},
		{"agent", "POST", bash, `{"command":"git push origin main"}`, 403, `"rule":"forbid_git_push","exit_code":126`},
		{"agent", "POST", bash, `{`, 400, "bad_input"},
		{"agent", "POST", bash, huge, 413, "max_body_bytes"},
		{"agent", "GET", bash, "", 405, "use POST"},
		{"agent", "POST", box + "/sandbox_nothing", "{}", 404, "sandbox_nothing"},
		{"agent", "POST", "/v1/sandboxes/annex/sandbox_bash", `{"command":"true"}`, 404, "not_found"},
		{"agent", "GET", box + "/files", "", 400, "path"},
		{"agent", "PUT", file, "\x00\xff" + huge, 204, ""},
		{"agent", "GET", file, "", 200, "\x00\xff" + huge},
		{"agent", "GET", box + "/files?path=" + url.QueryEscape(g.Workspace), "", 200, `{"entries":[{"name":"a b+c"`},
		{"agent", "DELETE", file, "", 204, ""},
		{"agent", "GET", file, "", 404, "not_found"},
		{"agent", "GET", box + "/files?path=" + url.QueryEscape(g.Workspace), "", 200, `{"entries":[]}`},
		{"agent", "PUT", box + "/lock", `{"state":"unlocked"}`, 403, "forbidden"},
		{"operator", "POST", box + "/lock", `{"state":"unlocked"}`, 405, "GET, PUT"},
		{"operator", "PUT", box + "/lock", `{"state":"unlocked","fro":"1m"}`, 400, "fro"},
		{"operator", "PUT", box + "/lock", `{"state":"unlocked"}{}`, 400, "follows"},
		{"agent", "GET", box + "/lock", "", 200, `"state":"locked"`},
		{"operator", "PUT", box + "/lock", `{"state":"unlocked","for":"1h"}`, 200, `"until"`},
		{"agent", "GET", box + "/lock", "", 200, `"state":"unlocked"`},
	} {
		got := do(t, g, step.client, step.method, step.route, step.body)
		if got.status != step.status || !strings.Contains(got.body, step.want) {
			t.Errorf("%s %s %.60q: got %d %.300q, want %d with %.60q", step.method, step.route, step.body, got.status, got.body, step.status, step.want)
		}
		var failure struct{ Error, Code string }
		if got.status >= 400 && (json.Unmarshal([]byte(got.body), &failure) != nil || failure.Error == "" || failure.Code == "") {
			t.Errorf("%s %s: %q is not a JSON error", step.method, step.route, got.body)
		}
	}

	unsized := open(t, g, "agent", "POST", bash, io.MultiReader(strings.NewReader(huge)))
	_ = unsized.Body.Close()
	if unsized.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("an oversized body of unknown length got %s", unsized.Status)
	}
}

func TestOrigins(t *testing.T) {
	g := servetest.Start(t)
	for _, origin := range []string{"https://other.example", "null", g.URL} {
		if got := do(t, g, "agent", "POST", "/mcp", "{}", "Origin", origin); got.status != http.StatusForbidden {
			t.Errorf("origin %s: got %v", origin, got)
		}
	}
	listed := do(t, g, "agent", "GET", "/v1/sandboxes", "", "Origin", servetest.Origin)
	if listed.status != http.StatusOK || listed.header.Get("Access-Control-Allow-Origin") != servetest.Origin {
		t.Errorf("a listed origin got %v", listed)
	}
	preflight := do(t, g, "", "OPTIONS", bash, "", "Origin", servetest.Origin,
		"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")
	if preflight.status != http.StatusNoContent || preflight.header.Get("Access-Control-Allow-Headers") != "authorization" {
		t.Errorf("its preflight got %v", preflight)
	}
}

func TestStreaming(t *testing.T) {
	g := servetest.Start(t)
	accept := []string{"Accept", "text/plain, application/x-ndjson;q=1"}
	for body, want := range map[string]string{
		`{"command":"exit 7"}`:                 `{"type":"result","exit_code":7}`,
		`{"command":"printf 'a\\377b' >&2"}`:   `"stream":"stderr","data":"a�b","data_base64":"Yf9i"}`,
		`{"command":"sleep 30","timeout":0.1}`: `{"type":"result","exit_code":124,"timed_out":true}`,
	} {
		got := do(t, g, "agent", "POST", bash, body, accept...)
		if got.header.Get("Content-Type") != "application/x-ndjson" || !strings.Contains(got.body, want) {
			t.Errorf("%s: got %v, want %s", body, got, want)
		}
	}
	if got := do(t, g, "agent", "POST", bash, `{"command":"git push"}`, accept...); got.status != http.StatusForbidden {
		t.Errorf("a denial got %v", got)
	}

	// start returns once the first line has come from a command that never ends.
	start := func(sleeper servetest.Sleeper) (*bufio.Reader, io.Closer) {
		response := open(t, g, "agent", "POST", bash, strings.NewReader(`{"command":"echo up; `+sleeper.Script+`"}`), accept...)
		lines := bufio.NewReader(response.Body)
		if line, err := lines.ReadString('\n'); !strings.Contains(line, `"data":"up\n"`) {
			t.Fatalf("first line: %q, %v", line, err)
		}
		sleeper.Await(true)
		return lines, response.Body
	}
	abandoned := g.Sleeper("abandoned")
	_, body := start(abandoned)
	_ = body.Close()
	abandoned.Await(false)

	interrupted := g.Sleeper("interrupted")
	lines, body := start(interrupted)
	defer func() { _ = body.Close() }()
	g.Stop()
	if line, err := lines.ReadString('\n'); !strings.Contains(line, `"exit_code":125,"error":"the gateway is stopping`) {
		t.Errorf("last line: %q, %v", line, err)
	}
	interrupted.Await(false)
}
