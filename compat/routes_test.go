package compat

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// parseRoute reads a line of a route list: the status that the release gave, a method, a path, and any body.
func parseRoute(t *testing.T, line string) (status int, route, body string) {
	fields := append(strings.SplitN(line, " ", 4), "")
	status, err := strconv.Atoi(fields[0])
	must(t, err)
	return status, fields[1] + " " + fields[2], fields[3]
}

// The list also calls the tool name and the fields that no schema shows.
func TestHTTPRoutes(t *testing.T) {
	t.Parallel()
	g := serveBox(t)
	for _, line := range released(t, "http-routes.txt") {
		want, route, body := parseRoute(t, strings.ReplaceAll(line, "{workspace}", filepath.Join(g.dir, "box")))
		if status, reply := request(t, http.DefaultClient, g.url, g.token(t, "operator"), route, body); status != want {
			t.Errorf("%s: status %d, but the release gave %d: %.300s", route, status, want, reply)
		}
	}
}

func TestDockerRoutes(t *testing.T) {
	t.Parallel()
	g := serveBox(t)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(g.dir, "docker.sock"))
	}}}
	for _, version := range []string{"", "/v1.24", "/v1.51"} {
		var exec struct{ ID string }
		for _, line := range released(t, "docker-routes.txt") {
			want, route, body := parseRoute(t, strings.ReplaceAll(line, "{id}", exec.ID))
			status, reply := request(t, client, "http://docker"+version, "", route, body)
			if status != want {
				t.Errorf("%s at version %q: status %d, but the release gave %d: %.300s", route, version, status, want, reply)
			}
			if status == http.StatusCreated {
				must(t, json.Unmarshal([]byte(reply), &exec))
			}
		}
	}
}

// bearer is a transport that sends a token.
type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestTools(t *testing.T) {
	t.Parallel()
	g := serveBox(t)
	transport := &mcp.StreamableClientTransport{Endpoint: g.url + "/mcp", HTTPClient: &http.Client{Transport: bearer(g.token(t, "operator"))}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "compat"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	defer func() { must(t, session.Close()) }()
	old := released(t, "tools.txt")
	var today []string
	for tool, err := range session.Tools(t.Context(), nil) {
		must(t, err)
		data, err := json.Marshal(tool)
		must(t, err)
		var schemas struct{ InputSchema, OutputSchema *jsonschema.Schema }
		must(t, json.Unmarshal(data, &schemas))
		today = append(today, tool.Name)
		today = append(today, schemaFields(tool.Name+" input", schemas.InputSchema)...)
		today = append(today, schemaFields(tool.Name+" output", schemas.OutputSchema)...)
		for name := range schemas.InputSchema.Properties {
			if !slices.Contains(schemas.InputSchema.Required, name) {
				today = append(today, tool.Name+" input."+name+" is optional")
			} else if slices.Contains(old, tool.Name) && !*update && !hasPrefix(old, tool.Name+" input."+name+" ") {
				t.Errorf("%s requires the new field %s, which released callers do not send", tool.Name, name)
			}
		}
	}
	keepsAll(t, "tools.txt", today)
}

func hasPrefix(lines []string, prefix string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, prefix) })
}

// schemaFields has a line for each field below path, and for each of its types and listed values.
func schemaFields(path string, schema *jsonschema.Schema) (lines []string) {
	if schema == nil {
		return nil
	}
	for _, kind := range append(schema.Types, schema.Type) {
		if kind != "" {
			lines = append(lines, path+" "+kind)
		}
	}
	for _, value := range schema.Enum {
		if text, ok := value.(string); ok {
			lines = append(lines, path+" = "+text)
		}
	}
	for name, field := range schema.Properties {
		lines = append(lines, schemaFields(path+"."+name, field)...)
	}
	return append(lines, schemaFields(path+"[]", schema.Items)...)
}
