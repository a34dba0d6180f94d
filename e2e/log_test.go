package e2e

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"
)

func TestLogAsJSONAtALevel(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	g := serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"log: {format: json, level: error}"}})
	s.bash(t, "git push origin main").denied(t, "forbid_git_push")
	equal(t, "the log", g.log(), "")

	writeFile(t, g.config, strings.Replace(g.read("sandgate.yaml"), "level: error", "level: info", 1))
	noError(t, g.cmd.Process.Signal(syscall.SIGHUP))
	eventually(t, "the level has changed", func() bool { return strings.Contains(g.log(), "configuration reloaded") })
	s.bash(t, "git push origin main").denied(t, "forbid_git_push")
	type entry struct{ Level, Msg, Sandbox, Rule string }
	var last entry
	for line := range strings.Lines(g.log()) {
		noError(t, json.Unmarshal([]byte(line), &last))
	}
	equal(t, "the last line", last, entry{"INFO", "denied", "box", "forbid_git_push"})
}
