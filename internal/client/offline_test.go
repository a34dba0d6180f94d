package client_test

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/serve/servetest"
)

func TestBridgeStartsBeforeTheGateway(t *testing.T) {
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			g := servetest.Start(t)
			g.Stop()
			if err := os.RemoveAll(g.StateDir); err != nil {
				t.Fatal(err)
			}
			in, toBridge := io.Pipe()
			fromBridge, out := io.Pipe()
			go func() {
				err := client.Bridge(t.Context(), client.Search{ConfigFile: g.ConfigFile}, "test", in, out)
				_, _ = in.CloseWithError(err), out.CloseWithError(err)
			}()
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
				&mcp.IOTransport{Reader: fromBridge, Writer: toBridge}, &mcp.ClientSessionOptions{ProtocolVersion: version})
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = session.Close() }()
			list := func() string {
				t.Helper()
				result, err := session.ListTools(t.Context(), nil)
				if err != nil {
					t.Fatal(err)
				}
				for _, tool := range result.Tools {
					if tool.Description == "" {
						t.Errorf("%s has no description", tool.Name)
					}
					tool.Description = ""
				}
				text, _ := json.Marshal(result.Tools)
				return string(text)
			}
			expect := func(want string, isError bool) {
				t.Helper()
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "sandbox_bash", Arguments: map[string]string{"command": "echo hi"}})
				if err != nil {
					t.Fatal(err)
				}
				if text, _ := json.Marshal(result); result.IsError != isError || !strings.Contains(string(text), want) {
					t.Errorf("got %s, want %s", text, want)
				}
			}
			early := list()
			expect("sandgate serve --config "+g.ConfigFile, true)
			for range 2 {
				g.Restart()
				expect(`hi\n`, false)
			}
			if late := list(); early != late {
				t.Errorf("the tools were\n%s\nand are\n%s", early, late)
			}
		})
	}
}

func TestBridgeRefusesWhatNoGatewayWouldMend(t *testing.T) {
	g := servetest.Start(t)
	g.Stop()
	if err := client.Bridge(t.Context(), client.Search{ConfigFile: g.ConfigFile + ".absent"}, "test", strings.NewReader(""), io.Discard); err == nil {
		t.Error("a missing configuration file was accepted")
	}
}
