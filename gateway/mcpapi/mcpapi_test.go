package mcpapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandgate/sandgate/internal/serve/servetest"
)

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestTools(t *testing.T) {
	g := servetest.Start(t)
	for _, version := range []string{"2025-03-26", "2025-11-25", "2026-07-28"} {
		transport := &mcp.StreamableClientTransport{Endpoint: g.URL + "/mcp/box", HTTPClient: &http.Client{Transport: bearer(g.Token("neighbour"))}}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
		if err != nil {
			t.Fatal(err)
		}
		if got := session.InitializeResult().ProtocolVersion; got != version {
			t.Fatalf("negotiated %s, want %s", got, version)
		}
		list, err := session.ListTools(t.Context(), nil)
		if err != nil || len(list.Tools) < 2 || list.Tools[0].Name != "sandbox_bash" {
			t.Fatalf("%s: tools: %+v, %v", version, list, err)
		}
		_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "sandbox_nothing"})
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); !ok || refusal.Code != jsonrpc.CodeInvalidParams || !strings.Contains(refusal.Message, "the tools are sandbox_bash") {
			t.Errorf("%s: an unknown tool: got %v, want error -32602", version, err)
		}
		_, err = session.ListPrompts(t.Context(), nil)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); !ok || refusal.Code != jsonrpc.CodeMethodNotFound {
			t.Errorf("%s: prompts: got %v, want error -32601", version, err)
		}
		for _, call := range []struct {
			tool, input, text, structured string
			isError                       bool
		}{
			{"sandbox_bash", `{"command":"pwd; exit 3"}`, g.Workspace, `"exit_code":3`, false},
			{"sandbox_shell", `{"command":"echo hi","cwd":null,"_meta":{}}`, "hi", `"output":"hi\n"`, false},
			{"sandbox_bash", `{"command":"wc -c","stdin":"` + strings.Repeat("x", 5_000_000) + `"}`, "5000000", `"exit_code":0`, false},
			{"sandbox_bash", `{"command":"git push"}`, "denied by forbid_git_push", `"exit_code":126`, true},
			{"sandbox_bash", `{"command":"sleep 30","timeout":0.1}`, "timed out", `"timed_out":true`, true},
			{"sandbox_bash", `{}`, "command", "bad_input", true},
			{"sandbox_job_stop", `{"job":"absent"}`, "absent", "not_found", true},
		} {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: call.tool, Arguments: json.RawMessage(call.input)})
			if err != nil {
				t.Fatalf("%s %.60s: %v", version, call.input, err)
			}
			content, _ := json.Marshal(result.Content)
			structured, _ := json.Marshal(result.StructuredContent)
			if result.IsError != call.isError || !strings.Contains(string(content), call.text) || !strings.Contains(string(structured), call.structured) {
				t.Errorf("%s %.60s: got %v %s %s", version, call.input, result.IsError, content, structured)
			}
		}

		sleeper := g.Sleeper(version)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "sandbox_bash", Arguments: map[string]string{"command": sleeper.Script}})
		}()
		sleeper.Await(true)
		cancel()
		sleeper.Await(false)
		if err := session.Close(); err != nil {
			t.Errorf("%s: close: %v", version, err)
		}
	}
}

// An oldClient speaks 2025-11-25 by hand, since the SDK's both notifies and disconnects.
type oldClient struct{ url, token, session string }

func (c oldClient) post(ctx context.Context, message string) (body, session string) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/mcp/box", strings.NewReader(`{"jsonrpc":"2.0",`+message+`}`))
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {"2025-11-25"}, "Mcp-Session-Id": {c.session},
	}
	response, err := bearer(c.token).RoundTrip(request)
	if err != nil {
		return err.Error(), ""
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return string(text), response.Header.Get("Mcp-Session-Id")
}

func TestCancellingReachesOnlyOnesOwnCall(t *testing.T) {
	g := servetest.Start(t)
	const cancelSeven = `"method":"notifications/cancelled","params":{"requestId":7}`
	connect := func() oldClient {
		c := oldClient{url: g.URL, token: g.Token("agent")}
		_, c.session = c.post(t.Context(), `"id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
		return c
	}
	start := func(ctx context.Context, c oldClient, s servetest.Sleeper) chan string {
		answer := make(chan string, 1)
		go func() {
			body, _ := c.post(ctx, `"id":7,"method":"tools/call","params":{"name":"sandbox_bash","arguments":{"command":"`+s.Script+`"}}`)
			answer <- body
		}()
		s.Await(true)
		return answer
	}
	first, second := connect(), connect()
	notified, bystander := g.Sleeper("notified"), g.Sleeper("bystander")
	ctx, disconnect := context.WithCancel(t.Context())
	defer disconnect()
	answer := start(t.Context(), first, notified)
	start(ctx, second, bystander)

	oldClient{g.URL, g.Token("neighbour"), second.session}.post(t.Context(), cancelSeven)
	first.post(t.Context(), cancelSeven)
	notified.Await(false)
	if got := <-answer; got != "" {
		t.Errorf("the cancelled call answered %q", got)
	}
	if !bystander.Running() {
		t.Fatal("another agent's call with the same id was cancelled")
	}
	disconnect()
	bystander.Await(false)

	for _, message := range []string{`"id":2,"method":"tools/call"`, `"id":2,"method":"tools/call","params":null`, `"id":2,"method":"tools/call","params":{}`} {
		if got, _ := first.post(t.Context(), message); got == "" || strings.Contains(got, `"result"`) {
			t.Errorf("%s: got %q, want an error", message, got)
		}
	}
}

func TestOnlyDeclaredCapabilitiesAreAnswered(t *testing.T) {
	g := servetest.Start(t)
	c := oldClient{url: g.URL, token: g.Token("agent")}
	const notFound = `"code":-32601`
	for _, request := range []struct{ method, params, want string }{
		{"initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`, `"capabilities":{"tools":{}}`},
		{"ping", `{}`, `"result":{}`},
		{"tools/list", `{"cursor":"2"}`, `"code":-32602`},
		{"prompts/list", `{}`, notFound},
		{"prompts/get", `{"name":"a"}`, notFound},
		{"resources/list", `{}`, notFound},
		{"resources/templates/list", `{}`, notFound},
		{"resources/read", `{"uri":"file:///a"}`, notFound},
		{"resources/subscribe", `{"uri":"file:///a"}`, notFound},
		{"logging/setLevel", `{"level":"info"}`, notFound},
		{"completion/complete", `{"ref":{"type":"ref/prompt","name":"a"},"argument":{"name":"a","value":""}}`, notFound},
		{"tasks/list", `{}`, notFound},
	} {
		if got, _ := c.post(t.Context(), `"id":1,"method":"`+request.method+`","params":`+request.params); !strings.Contains(got, request.want) {
			t.Errorf("%s: got %q, want %s", request.method, got, request.want)
		}
	}
}
