package e2e

import (
	"encoding/base64"
	"net/http"
	"os"
	"syscall"
	"testing"
)

func TestASessionSurvivesARestart(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "secret_env: [PIN]", "allow_hosts: [registry.example]")
	g := s.gateway
	restart := func(signal os.Signal) {
		g.stop(t, signal)
		g.launch(t)
	}
	s.inSession(t, "main", `mkdir sub; cd sub; unset PAGER; export A="it's" JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -Xmx1g" SCRATCH=$(mktemp)
		export PIN=first-hidden COPY=a-first-hidden MY_TOKEN=second-hidden DB=postgres://me:third-hidden@db/app`).ok(t)
	stored := g.read("state/sessions/box.json")
	contains(t, "the file", stored, `"version":1`, base64.StdEncoding.EncodeToString([]byte("A=it's")))
	for _, entry := range []string{"PIN=first-hidden", "COPY=a-first-hidden", "MY_TOKEN=second-hidden", "DB=postgres://me:third-hidden@db/app"} {
		lacks(t, "the file", stored, base64.StdEncoding.EncodeToString([]byte(entry)))
	}

	const show = `echo "$PWD|$A|${PAGER-unset}|$PIN$COPY$MY_TOKEN$DB$SCRATCH|$JAVA_TOOL_OPTIONS"`
	want := func() string { return s.path("sub") + "|it's|unset||" + s.sh(t, `echo "$JAVA_TOOL_OPTIONS -Xmx1g"`) }
	restart(syscall.SIGKILL)
	s.inSession(t, "main", "git push").denied(t, "forbid_git_push")
	first := s.inSession(t, "main", show).ok(t)
	equal(t, "the session after a crash", first.Output, want())
	contains(t, "its stderr", first.Error, "restarted", "COPY, DB, MY_TOKEN, PIN, SCRATCH")
	theirs := g.request(t, "operator", "POST", s.route("sandbox_bash"), input{"command": "pwd", "session": "main"}.reader(t))
	equal(t, "another client's", theirs.result, result{Output: s.dir + "\n"})

	restart(syscall.SIGTERM)
	equal(t, "the session after a stop", s.inSession(t, "main", show).result, result{Output: want()})

	// A later sandbox of the same name inherits nothing.
	config := g.read("sandgate.yaml")
	other := onLocal(t)
	other.name = "other"
	writeFile(t, g.config, setup{sandboxes: []*sandbox{other}}.yaml())
	restart(syscall.SIGTERM)
	s.bash(t, "true").refused(t, http.StatusNotFound)
	writeFile(t, g.config, config)
	restart(syscall.SIGTERM)
	equal(t, "the session of a new sandbox", s.inSession(t, "main", "pwd").result, result{Output: s.dir + "\n"})
}
