package e2e

import (
	"net/http"
	"os"
	"regexp"
	"syscall"
	"testing"
)

func TestMetricsCountLimitedCalls(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	g := serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"limits: {max_concurrent_calls: 1}"}})
	s.stream(t, input{"command": "echo; sleep 99"})
	s.bash(t, "true").refused(t, http.StatusTooManyRequests)
	contains(t, "the metrics", string(g.request(t, "operator", "GET", "/metrics", nil).ok(t).body),
		`sandgate_calls_limited_total{client="agent",limit="max_concurrent_calls"} 1`, "sandgate_calls_running 1")
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	g := s.gateway
	g.request(t, "", "GET", "/metrics", nil).refused(t, http.StatusUnauthorized)
	g.request(t, "agent", "GET", "/metrics", nil).refused(t, http.StatusForbidden, "operator")

	s.sh(t, "true")
	s.call(t, "sandbox_shell", input{"command": "true"}).ok(t)
	s.bash(t, "false")
	s.bash(t, "git push").denied(t, "forbid_git_push")
	s.call(t, "made_up", input{}).refused(t, http.StatusNotFound)
	g.cli(t, "unlock", s.name)
	noError(t, g.cmd.Process.Signal(syscall.SIGHUP))
	g.recorded(t, "gateway op=reload")

	metrics := string(g.request(t, "operator", "GET", "/metrics", nil).ok(t).body)
	contains(t, "the metrics", metrics,
		`sandgate_calls_total{door="http",outcome="ok",sandbox="box",tool="sandbox_bash"} 2`,
		`sandgate_calls_total{door="http",outcome="nonzero_exit",sandbox="box",tool="sandbox_bash"} 1`,
		`sandgate_denials_total{rule="forbid_git_push",sandbox="box",verdict="deny"} 1`,
		`sandgate_call_duration_seconds_count{door="http",tool="sandbox_bash"} 4`,
		`sandgate_lock_changes_total{op="unlock",sandbox="box"} 1`,
		`sandgate_sandboxes{lock="unlocked",sandbox="box",state="ready"} 1`,
		`sandgate_reloads_total{outcome="ok"} 1`,
		"sandgate_calls_running 0", "sandgate_record_write_failures_total 0", "go_goroutines ")
	lacks(t, "the metrics", metrics, "made_up")

	manual, err := os.ReadFile("../docs/operating.md")
	noError(t, err)
	for _, found := range regexp.MustCompile(`# TYPE (sandgate_\w+)`).FindAllStringSubmatch(metrics, -1) {
		contains(t, "docs/operating.md", string(manual), "`"+found[1]+"`")
	}
}
