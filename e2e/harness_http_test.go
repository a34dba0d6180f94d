package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// input is a tool's JSON. It has no fixed shape, so that it can be wrong.
type input map[string]any

func (in input) reader(t testing.TB) io.Reader {
	t.Helper()
	data, err := json.Marshal(in)
	noError(t, err)
	return bytes.NewReader(data)
}

// A result is a tool's result, a failure, or a line of a stream.
type result struct {
	Output, Error, Code, Rule string
	ExitCode                  int  `json:"exit_code"`
	TimedOut                  bool `json:"timed_out"`
	Truncated                 bool
	Type, Stream, Data        string
}

// A reply is a whole HTTP response, with its body decoded if that is JSON.
type reply struct {
	result
	status int
	body   []byte
}

// ok stops the test unless the request, and any command in it, succeeded.
func (r reply) ok(t testing.TB) reply {
	t.Helper()
	if r.status/100 != 2 || r.ExitCode != 0 {
		t.Fatalf("got %d %s, want success", r.status, brief(string(r.body)))
	}
	return r
}

// refused checks for a failure with this status, whose message has each cause.
func (r reply) refused(t testing.TB, status int, causes ...string) {
	t.Helper()
	if r.status != status || r.Code == "" || r.Error == "" {
		t.Errorf("got %d %s, want %d with an error and a code", r.status, brief(string(r.body)), status)
		return
	}
	contains(t, "the error", r.Error, causes...)
}

// denied checks for a denial by rule.
func (r reply) denied(t testing.TB, rule string) {
	t.Helper()
	r.refused(t, http.StatusForbidden)
	equal(t, "the rule", r.Rule, rule)
	equal(t, "the exit code", r.ExitCode, 126)
}

// newRequest returns a request from the named client, or with no token for "".
func (g *gateway) newRequest(t testing.TB, client, method, path string, body io.Reader) *http.Request {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, method, g.url+path, body)
	noError(t, err)
	if client != "" {
		req.Header.Set("Authorization", "Bearer "+g.token(t, client))
	}
	if body != nil && !strings.Contains(path, "/files?") {
		req.Header.Set("Content-Type", "application/json")
	}
	return req
}

func (g *gateway) request(t testing.TB, client, method, path string, body io.Reader) reply {
	t.Helper()
	return send(g.newRequest(t, client, method, path, body))
}

// send may be called from any goroutine. A request that gets no whole response
// has status 0, and the cause as its body.
func send(req *http.Request) reply { return sendBy(http.DefaultClient, req) }

func sendBy(client *http.Client, req *http.Request) reply {
	resp, err := client.Do(req)
	if err != nil {
		return reply{body: []byte(err.Error())}
	}
	defer resp.Body.Close()
	r := reply{status: resp.StatusCode}
	r.body, err = io.ReadAll(resp.Body)
	if err == nil && strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		err = json.Unmarshal(r.body, &r.result)
	}
	if err != nil {
		return reply{body: []byte(err.Error())}
	}
	return r
}

func (s *sandbox) route(rest string) string { return "/v1/sandboxes/" + s.name + "/" + rest }

func (s *sandbox) toolRequest(t testing.TB, tool string, in input) *http.Request {
	t.Helper()
	return s.gateway.newRequest(t, "agent", "POST", s.route(tool), in.reader(t))
}

// call calls a tool as the client agent.
func (s *sandbox) call(t testing.TB, tool string, in input) reply {
	t.Helper()
	return send(s.toolRequest(t, tool, in))
}

// bash runs a script, however it ends.
func (s *sandbox) bash(t testing.TB, script string) reply {
	t.Helper()
	return s.call(t, "sandbox_bash", input{"command": script})
}

// sh runs a script, which must succeed, and returns its stdout.
func (s *sandbox) sh(t testing.TB, script string) string {
	t.Helper()
	return s.bash(t, script).ok(t).Output
}

// await waits until a script succeeds.
func (s *sandbox) await(t testing.TB, script string) {
	t.Helper()
	eventually(t, script, func() bool {
		r := s.bash(t, script)
		return r.status == http.StatusOK && r.ExitCode == 0
	})
}

// edit calls the editor on a file in the workspace, or on an absolute path.
func (s *sandbox) edit(t testing.TB, command, name string, in input) reply {
	t.Helper()
	in["command"], in["path"] = command, s.path(name)
	return s.call(t, "sandbox_file_editor", in)
}

// file calls the file route, with a name as for edit.
func (s *sandbox) file(t testing.TB, method, name string, body io.Reader) reply {
	t.Helper()
	return s.gateway.request(t, "agent", method, s.route("files?path="+url.QueryEscape(s.path(name))), body)
}

func (s *sandbox) put(t testing.TB, name, content string) {
	t.Helper()
	equal(t, "PUT's status", s.file(t, "PUT", name, strings.NewReader(content)).ok(t).status, http.StatusNoContent)
}

func (s *sandbox) get(t testing.TB, name string) string {
	t.Helper()
	return string(s.file(t, "GET", name, nil).ok(t).body)
}

// A stream is a running command's NDJSON. Closing it is a disconnect.
type stream struct {
	io.Closer
	lines *json.Decoder
}

// stream starts a script, which must write something or end.
func (s *sandbox) stream(t testing.TB, in input) stream {
	t.Helper()
	req := s.toolRequest(t, "sandbox_bash", in)
	req.Header.Set("Accept", "application/x-ndjson")
	resp, err := http.DefaultClient.Do(req)
	noError(t, err)
	t.Cleanup(func() { _ = resp.Body.Close() })
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(resp.Body)
		t.Fatalf("got %d %s, want a stream", resp.StatusCode, body)
	}
	return stream{resp.Body, json.NewDecoder(resp.Body)}
}

func (s stream) next(t testing.TB) (line result) {
	t.Helper()
	noError(t, s.lines.Decode(&line))
	return line
}

// rest reads to the end, and returns what came on each stream and the last line.
func (s stream) rest(t testing.TB) (stdout, stderr string, last result) {
	t.Helper()
	text := map[string]*strings.Builder{"stdout": {}, "stderr": {}}
	for last = s.next(t); last.Type == "chunk"; last = s.next(t) {
		text[last.Stream].WriteString(last.Data)
	}
	equal(t, "the last line's type", last.Type, "result")
	equal(t, "whether more follows the result", s.lines.More(), false)
	return text["stdout"].String(), text["stderr"].String(), last
}
