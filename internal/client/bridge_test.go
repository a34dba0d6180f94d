package client_test

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/serve/servetest"
)

func TestBridge(t *testing.T) {
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			g := servetest.Start(t)
			in, toBridge := io.Pipe()
			fromBridge, out := io.Pipe()
			ended := make(chan error, 1)
			go func() { ended <- client.Bridge(t.Context(), client.Search{ConfigFile: g.ConfigFile}, "test", in, out) }()
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
				&mcp.IOTransport{Reader: fromBridge, Writer: toBridge}, &mcp.ClientSessionOptions{ProtocolVersion: version})
			if err != nil {
				t.Fatal(err)
			}
			if got := session.InitializeResult().ProtocolVersion; got != version {
				t.Fatalf("negotiated %s", got)
			}
			call := func(ctx context.Context, script, stdin string) string {
				result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "sandbox_bash", Arguments: map[string]string{"command": script, "stdin": stdin}})
				if err != nil {
					return err.Error()
				}
				text, _ := json.Marshal(result)
				return string(text)
			}
			expect := func(script, stdin, want string) {
				t.Helper()
				if got := call(t.Context(), script, stdin); !strings.Contains(got, want) {
					t.Errorf("%s: got %s, want %s", script, got, want)
				}
			}
			expect("wc -c", strings.Repeat("x", 5_000_000), "5000000")
			expect("wc -c", strings.Repeat("x", servetest.MaxBody), `max_body_bytes"}],"isError":true`)

			cancelled := g.Sleeper("cancelled")
			ctx, cancel := context.WithCancel(t.Context())
			go call(ctx, cancelled.Script, "")
			cancelled.Await(true)
			expect("echo beside", "", `beside\n`)
			cancel()
			cancelled.Await(false)

			g.Restart()
			expect("echo again", "", `again\n`)

			abandoned := g.Sleeper("abandoned")
			go call(t.Context(), abandoned.Script, "")
			abandoned.Await(true)
			_ = toBridge.Close()
			if err := <-ended; err != nil {
				t.Error(err)
			}
			abandoned.Await(false)
			_ = out.Close()
		})
	}
}

func TestBridgeAnswersBadLinesAndGoesOn(t *testing.T) {
	g := servetest.Start(t)
	var out strings.Builder
	in := "nonsense\n\n[]\n" + `{"jsonrpc":"2.0","id":"a","method":"initialize","params":{}}`
	if err := client.Bridge(t.Context(), client.Search{ConfigFile: g.ConfigFile, Sandbox: "absent"}, "test", strings.NewReader(in), &out); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	for i, want := range []string{`"id":null,"error":{"code":-32700`, `"code":-32600`, "absent"} {
		if len(lines) != 3 || !strings.Contains(lines[i], want) {
			t.Fatalf("line %d lacks %s:\n%s", i, want, &out)
		}
	}
}
