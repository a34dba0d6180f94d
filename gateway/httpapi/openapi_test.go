package httpapi_test

import (
	"encoding/json"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/gateway/httpapi"
	"github.com/sandgate/sandgate/internal/serve/servetest"
)

const withSandbox = "/v1/sandboxes/{sandbox}"

func loadOpenAPI(t *testing.T, g *servetest.Gateway) *openapi3.T {
	t.Helper()
	r := do(t, g, "", "GET", "/openapi.json", "")
	doc, err := openapi3.NewLoader().LoadFromData([]byte(r.body))
	if err == nil {
		err = doc.Validate(t.Context())
	}
	if r.status != http.StatusOK || err != nil {
		t.Fatalf("/openapi.json: %v: %d %.300s", err, r.status, r.body)
	}
	return doc
}

func TestOpenAPIMatchesTheRouter(t *testing.T) {
	g := servetest.Start(t)
	doc := loadOpenAPI(t, g)
	var served, described []string
	for _, route := range httpapi.Routes() {
		prefix, isTool := strings.CutSuffix(route, "{tool}")
		if !isTool {
			served = append(served, route)
			continue
		}
		for _, tool := range gateway.Signatures() {
			if served = append(served, prefix+tool.Name); tool.Alias != "" {
				served = append(served, prefix+tool.Alias)
			}
		}
	}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			route := method + " " + path
			if described = append(described, route); !slices.Contains(served, route) {
				t.Errorf("%s is described and not served", route)
			}
			status := do(t, g, "", method, strings.Replace(path, "{sandbox}", "box", 1), "").status
			if public := operation.Security != nil; public != (status != http.StatusUnauthorized) {
				t.Errorf("%s: described as public: %v, but with no token it gives %d", route, public, status)
			}
		}
	}
	for _, route := range served {
		if !slices.Contains(described, route) {
			t.Errorf("%s is served and not described", route)
		}
	}
	for _, tool := range gateway.Signatures() {
		var own openapi3.Schema
		if err := json.Unmarshal(tool.InputSchema, &own); err != nil {
			t.Fatal(err)
		}
		want, _ := json.Marshal(own)
		got, _ := json.Marshal(doc.Paths.Value(withSandbox + "/" + tool.Name).Post.RequestBody.Value.Content.Get("application/json").Schema)
		if string(got) != string(want) {
			t.Errorf("%s takes %s, and is described with %s", tool.Name, want, got)
		}
	}
}

// tighten makes a field that the description lacks an error.
func tighten(ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	schema := ref.Value
	if len(schema.Properties) > 0 && schema.AdditionalProperties.Has == nil {
		schema.AdditionalProperties.Has = new(false)
	}
	for _, field := range schema.Properties {
		tighten(field)
	}
	for _, choice := range schema.AnyOf {
		tighten(choice)
	}
	tighten(schema.Items)
}

func conform(t *testing.T, what string, content openapi3.Content, contentType, body string) {
	t.Helper()
	if len(content) == 0 && body == "" {
		return
	}
	kind, _, _ := mime.ParseMediaType(contentType)
	media := content[kind]
	if media == nil {
		t.Errorf("%s: %q is not described", what, contentType)
		return
	}
	tighten(media.Schema)
	for values := json.NewDecoder(strings.NewReader(body)); strings.HasSuffix(kind, "json") && values.More(); {
		var value any
		err := values.Decode(&value)
		if err == nil {
			err = media.Schema.Value.VisitJSON(value)
		}
		if err != nil {
			t.Errorf("%s: %.300s: %v", what, body, err)
			return
		}
	}
}

func TestRepliesMatchOpenAPI(t *testing.T) {
	g := servetest.Start(t)
	doc := loadOpenAPI(t, g)
	succeeded := map[*openapi3.Operation]bool{}
	try := func(status int, client, method, route, body string, headers ...string) string {
		t.Helper()
		what := method + " " + route
		r := do(t, g, client, method, route, body, append(headers, "Content-Type", "application/json")...)
		if r.status != status {
			t.Fatalf("%s: %d %.300s, want %d", what, r.status, r.body, status)
		}
		path, _, _ := strings.Cut(strings.NewReplacer("/a1", "/{id}", "/latest", "/{id}", "/box", "/{sandbox}", "/extra", "/{sandbox}", "/nowhere", "/{sandbox}").Replace(route), "?")
		path = regexp.MustCompile(`/job-\w+`).ReplaceAllString(path, "/{job}")
		path = strings.Replace(path, "/record/1", "/record/{line}", 1)
		operation := doc.Paths.Value(path).GetOperation(method)
		response := operation.Responses.Status(status)
		if response == nil {
			t.Fatalf("%s: status %d is not described", what, status)
		}
		conform(t, what, response.Value.Content, r.header.Get("Content-Type"), r.body)
		if status < 300 {
			if succeeded[operation] = true; json.Valid([]byte(body)) {
				conform(t, "the request "+what, operation.RequestBody.Value.Content, "application/json", body)
			}
		}
		return r.body
	}
	for _, route := range []string{"/healthz", "/readyz", "/openapi.json", "/metrics", "/v1/doctor", "/v1/doctor?sandbox=box", "/v1/sandboxes", "/v1/templates", box, box + "/lock"} {
		try(200, "operator", "GET", route, "")
	}
	try(200, "agent", "POST", box+"/start", "")
	try(200, "agent", "POST", bash, `{"command":"seq 100000; exit 3","cwd":"/tmp","env":{"A":"b"}}`)
	try(200, "agent", "POST", box+"/sandbox_shell", `{"command":"sleep 9","timeout":0.05}`)
	try(200, "agent", "POST", bash, `{"command":"echo a; printf '\\377' >&2"}`, "Accept", "application/x-ndjson")
	try(200, "agent", "POST", box+"/sandbox_execute_code", `{"language":"sh","code":"echo a"}`)
	var job struct{ Job string }
	if err := json.Unmarshal([]byte(try(200, "agent", "POST", bash, `{"command":"sleep 99","background":true}`)), &job); err != nil {
		t.Fatal(err)
	}
	try(200, "agent", "POST", box+"/sandbox_job_output", `{"job":"`+job.Job+`","wait":0}`)
	try(200, "agent", "POST", box+"/sandbox_job_list", `{}`)
	try(200, "agent", "GET", box+"/jobs", "")
	for _, route := range []string{"/jobs/" + job.Job, "/overview", "/pulls"} {
		try(200, "operator", "GET", box+route, "")
	}
	try(200, "operator", "POST", box+"/jobs/"+job.Job+"/stop", "")
	try(200, "agent", "POST", box+"/sandbox_job_stop", `{"job":"`+job.Job+`"}`)

	dir := box + "/files?path=" + url.QueryEscape(g.Workspace)
	try(204, "agent", "PUT", dir+"/a", "some text")
	try(200, "agent", "GET", dir+"/a", "")
	try(200, "agent", "GET", dir, "")
	try(200, "agent", "POST", box+"/sandbox_file_editor", `{"command":"view","path":"`+g.Workspace+`/a","view_range":[1,1]}`)
	try(200, "agent", "GET", box+"/checkpoints", "")
	try(201, "agent", "POST", box+"/checkpoints", `{"reason":"a test"}`)
	try(200, "agent", "GET", box+"/checkpoints", "")
	try(204, "agent", "DELETE", dir+"/a", "")
	try(200, "agent", "GET", box+"/checkpoints/latest/diff", "")
	try(200, "agent", "POST", box+"/checkpoints/latest/restore", "")
	for _, route := range []string{"/mcp", "/mcp/box"} {
		try(200, "agent", "POST", route, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "Accept", "application/json, text/event-stream")
	}

	extra := `{"name":"extra","docker":{"container":"none","host":"unix://` + g.Workspace + `/none.sock"},"clients":["agent"]}`
	try(201, "operator", "POST", "/v1/sandboxes", extra)
	try(409, "operator", "POST", "/v1/sandboxes", extra)
	try(502, "agent", "POST", "/v1/sandboxes/extra/start", "")
	try(200, "operator", "GET", "/v1/sandboxes/extra", "")
	try(204, "operator", "DELETE", "/v1/sandboxes/extra", "")

	try(400, "agent", "POST", bash, `{}`)
	try(401, "", "POST", bash, `{}`)
	try(403, "agent", "POST", bash, `{"command":"git push"}`)
	try(404, "agent", "GET", "/v1/sandboxes/nowhere", "")
	try(413, "agent", "POST", bash, strings.Repeat(" ", servetest.MaxBody+1))
	try(403, "agent", "POST", "/v1/reload", "")
	try(200, "operator", "POST", "/v1/reload", "")
	try(200, "operator", "POST", "/v1/console/links", "")
	try(400, "agent", "POST", box+"/forward", `{"port":3000}`)
	succeeded[doc.Paths.Value(withSandbox+"/forward").Post] = true // Success needs a server in the sandbox.
	try(200, "agent", "GET", box+"/branches", "")
	for _, method := range []string{"PUT", "DELETE"} {
		try(400, "operator", method, box+"/branches?name=topic", "")
		try(403, "agent", method, box+"/branches?repository=acme/app&name=topic", "")
		try(404, "operator", method, box+"/branches?repository=acme/app&name=topic", "")
		succeeded[doc.Paths.Value(withSandbox+"/branches").GetOperation(method)] = true // Success needs a forge.
	}
	try(403, "agent", "GET", "/v1/doctor", "")
	try(400, "operator", "GET", "/v1/doctor?sandboxes=box", "")
	try(400, "operator", "GET", "/v1/doctor?sandbox=", "")
	try(404, "operator", "GET", "/v1/doctor?sandbox=none", "")
	try(200, "operator", "PUT", box+"/lock", `{"state":"unlocked","for":"5m","reason":"release"}`)

	g.RestartWithRequest("a1", "git push")
	try(200, "agent", "GET", "/v1/approvals?state=pending", "")
	try(400, "agent", "GET", "/v1/approvals?state=open", "")
	try(200, "agent", "GET", "/v1/approvals/a1", "")
	try(404, "neighbour", "GET", "/v1/approvals/a1", "")
	if list := try(200, "neighbour", "GET", "/v1/approvals", ""); !strings.Contains(list, `"approvals":[]`) {
		t.Errorf("another client sees %s", list)
	}
	try(403, "agent", "POST", "/v1/approvals/a1", `{"decision":"approve"}`)
	try(400, "operator", "POST", "/v1/approvals/a1", `{}`)
	try(200, "operator", "POST", "/v1/approvals/a1", `{"decision":"deny","reason":"not yet"}`)
	try(409, "operator", "POST", "/v1/approvals/a1", `{"decision":"approve"}`)

	for _, route := range []string{"/v1/record?limit=500", "/v1/record/1", "/v1/record/verification"} {
		try(200, "operator", "GET", route, "")
	}
	try(200, "operator", "POST", "/v1/record/verification", "")
	try(200, "operator", "POST", box+"/check", `{"command":"ls; git push"}`)
	try(400, "operator", "GET", "/v1/events?after=x", "")
	succeeded[doc.Paths.Value("/v1/events").Get] = true // Success has no end.

	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			// Only a sandbox from a template stops, and that needs an engine.
			if !succeeded[operation] && path != withSandbox+"/stop" {
				t.Errorf("no reply of %s %s was held against the description", method, path)
			}
		}
	}
}
