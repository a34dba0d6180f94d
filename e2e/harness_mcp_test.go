package e2e

import (
	"context"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An mcpClient is the MCP Go SDK's client.
type mcpClient struct{ *mcp.ClientSession }

// mcpOverHTTP connects the client agent to /mcp/SANDBOX.
func (s *sandbox) mcpOverHTTP(t testing.TB) mcpClient {
	t.Helper()
	return s.gateway.mcpAt(t, "/mcp/"+s.name)
}

// mcpOverStdio connects the client agent through sandgate mcp.
func (s *sandbox) mcpOverStdio(t testing.TB) mcpClient {
	t.Helper()
	return connect(t, &mcp.CommandTransport{Command: s.gateway.command(t, "mcp", "--client", "agent", s.name)})
}

func (g *gateway) mcpAt(t testing.TB, path string) mcpClient {
	t.Helper()
	return connect(t, &mcp.StreamableClientTransport{
		Endpoint:   g.url + path,
		HTTPClient: &http.Client{Transport: bearer(g.token(t, "agent"))},
	})
}

func connect(t testing.TB, transport mcp.Transport) mcpClient {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	noError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return mcpClient{session}
}

// call returns the text that a model would read, and checks isError.
func (c mcpClient) call(t testing.TB, tool string, in input, isError bool) (text string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	res, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: in})
	noError(t, err)
	for _, content := range res.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			text += part.Text
		}
	}
	if res.IsError != isError {
		t.Fatalf("%s %v has isError %t: %s", tool, in, res.IsError, text)
	}
	return text
}

type bearer string

func (token bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(req)
}
