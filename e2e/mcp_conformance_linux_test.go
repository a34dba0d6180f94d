package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const mcpPackagesDir = "testdata/mcp"

var mcpPackagesInstalled = npmInstalled(mcpPackagesDir)

// conformanceScenarios are those of the official suite that apply to a server whose only
// capability is tools that return text. Two more are left out: tools-call-with-progress
// takes 11 s, and dns-rebinding-protection is for servers without authentication. It
// wants a loopback origin accepted, which here must be in listen.allowed_origins.
var conformanceScenarios = []string{
	"server-initialize", "ping", "tools-list", "tools-call-simple-text", "tools-call-error",
	"server-sse-multiple-streams",
}

// conformanceTools turns calls of the tools that the suite expects into commands.
var conformanceTools = strings.NewReplacer(
	`"name":"test_simple_text"`, `"name":"sandbox_bash","arguments":{"command":"echo hi"}`,
	`"name":"test_error_handling","arguments":{}`, `"name":"sandbox_bash","arguments":{"command":"git push origin main"}`,
)

// conformanceProxy returns a URL for s that needs no token, since the suite cannot send one.
func conformanceProxy(t *testing.T, s *sandbox) string {
	target, err := url.Parse(s.gateway.url)
	noError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = bearer(s.gateway.token(t, "agent"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The gateway refuses a body that was cut short.
		message := conformanceTools.Replace(string(body))
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(message)), int64(len(message))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/mcp/" + s.name
}

func TestMCPConformance(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("npm", "npm"), mcpPackagesInstalled)
	node := tool(t, "node")
	s := start(t, onLocal(t))
	endpoint := conformanceProxy(t, s)
	for _, scenario := range conformanceScenarios {
		t.Run(scenario, func(t *testing.T) {
			out := finish(t, exec.Command(node, mcpPackagesDir+"/node_modules/.bin/conformance", "server", "--url", endpoint, "--scenario", scenario))
			contains(t, "the report", out.stdout+out.stderr, " 0 failed, 0 warnings")
			equal(t, "the exit code", out.code, 0)
		})
	}
	t.Run("TypeScript SDK", func(t *testing.T) {
		equal(t, "the client's outcome", finish(t, exec.Command(node, mcpPackagesDir+"/client.js", endpoint, s.dir)), outcome{stdout: `sandbox_bash: Run a shell command: destructiveHint openWorldHint
sandbox_file_editor: View or edit a file: destructiveHint
sandbox_execute_code: Run code: destructiveHint openWorldHint
sandbox_job_output: Read a job's output: readOnlyHint
sandbox_job_stop: Stop a job: destructiveHint idempotentHint
sandbox_job_list: List your jobs: readOnlyHint
`})
	})
}
