package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func (s *sandbox) startWatchedJob(t testing.TB, script string) string {
	t.Helper()
	var started struct{ Job string }
	noError(t, json.Unmarshal(s.call(t, "sandbox_bash", input{"command": script, "background": true}).ok(t).body, &started))
	return started.Job
}

// look returns the body of an operator's GET of one of the sandbox's routes.
func (s *sandbox) look(t testing.TB, route string) string {
	t.Helper()
	r := s.gateway.request(t, "operator", "GET", s.route(route), nil)
	equal(t, "the status of "+route, r.status, http.StatusOK)
	return string(r.body)
}

func TestConsoleManagesSandboxes(t *testing.T) {
	t.Parallel()
	g := serve(t, onDemand(t, rig.Busybox, "spawn_check: off"))
	g.atBothWidths(t, func(t *testing.T, b *tab) {
		s := &sandbox{name: "for-" + b.viewport.name, gateway: g}
		b.press("Sandboxes")
		b.sees("No sandboxes yet")
		b.check("sandboxes-empty")
		b.fill("#create [name=name]", s.name)
		b.pressIn("#create form", "Create")
		b.sees("Created "+s.name, "No calls since")
		b.check("sandbox-empty")

		b.open("/ui/sandboxes")
		g.bashAs(t, "operator", s.name, "true").ok(t)
		equal(t, "a push", g.bashAs(t, "operator", s.name, "git push origin main").Code, "denied")
		b.sees("2 calls · 1 denial", "programs that a script starts are not judged")
		equal(t, "the bars of denials", b.eval(`document.querySelectorAll(".chart .denials").length`), "1")
		b.fill("[name=for]", "1h")
		b.press("Unlock")
		b.sees(s.name+" is unlocked", "59 min left")
		contains(t, "the lock", s.look(t, "lock"), `"unlocked"`, `"until"`)
		g.hasRecorded(t, recordLine{Event: "lock", Op: "unlock", Sandbox: s.name, Client: "operator", Door: "console"})
		b.check("sandboxes")
		b.press("Lock")
		b.sees(s.name + " is locked")

		b.press("Stop")
		b.sees("Stop " + s.name + "?")
		equal(t, "before the answer", g.listed(t, "operator"), s.name+":ready")
		b.press("Stop the sandbox")
		b.sees("Stopped " + s.name)
		record := g.recordText()
		b.open("/ui/sandboxes?q=other")
		b.sees("No sandbox has that name")
		b.open("/ui/sandboxes?q=FOR&page=99")
		b.pressIn("main h2", s.name)
		b.sees("git push origin main", "checked while the sandbox runs")
		equal(t, "after a look", g.listed(t, "operator"), s.name+":stopped")
		equal(t, "what a look records", strings.TrimPrefix(g.recordText(), record), "")

		b.press("Remove")
		b.sees("cannot be undone")
		equal(t, "before the answer", g.listed(t, "operator"), s.name+":stopped")
		b.press("Remove the sandbox")
		b.sees("Removed " + s.name)
		equal(t, "on the engine", g.onEngine(t), "")
	})
}

func TestConsoleShowsOneSandbox(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "env: [KEY=incriminating]", "secret_env: [KEY]")
	g := s.gateway
	g.atBothWidths(t, func(t *testing.T, b *tab) {
		s.sh(t, "rm -f go; echo before >notes; echo "+g.token(t, "agent")+" >copied")
		b.open("/ui/sandboxes/" + s.name)
		b.press("Take one")
		b.sees("Took checkpoint")

		s.sh(t, "echo '<img src=x> after' >notes; rm copied # \u202e"+strings.Repeat("long", 500))
		b.sees(`echo '<img src=x> after' >notes; rm copied # \u202e`)
		job := s.startWatchedJob(t, `seq 5000; echo "key $KEY"; until test -e go; do sleep 0.05; done; printf '<b>%s</b>\n' later >&2; sleep 600`)
		b.sees("5000\nkey ***", "Only the end is shown")
		noError(t, os.WriteFile(s.path("go"), nil, 0o600)) // This makes no event.
		b.sees("<b>later</b>")
		b.check("sandbox")
		read := s.call(t, "sandbox_job_output", input{"job": job, "wait": 0}).ok(t)
		equal(t, "the start of the agent's output", read.Output[:6], "1\n2\n3\n")
		equal(t, "the agent's stderr", read.Error, "<b>later</b>\n")
		b.press("Stop job")
		b.press("Stop the job")
		b.sees("Stopped " + job)

		b.press("Changes since")
		b.sees("3 changes since", "-before", "+<img src=x> after", "-***")
		lacks(t, "the changes", b.text("main"), g.token(t, "agent"))
		b.check("changes")
		b.press("Undo these changes")
		b.sees("Undo the changes in " + s.name + "?")
		equal(t, "before the answer", s.get(t, "notes"), "<img src=x> after\n")
		b.press("Undo the changes")
		b.sees("Undid 3 changes")
		equal(t, "after the undo", s.get(t, "notes"), "before\n")
		g.hasRecorded(t, recordLine{Event: "call", Op: "restore", Client: "operator", Door: "console"})

		b.expectErrors("status of 404")
		record := g.recordText()
		b.open("/ui/sandboxes/" + s.name + "/jobs/" + job)
		b.sees("<b>later</b>")
		b.check("job")
		for path, want := range map[string]string{"gone": "may have been removed", s.name + "/jobs/gone": "has no job"} {
			b.open("/ui/sandboxes/" + path)
			b.sees(want)
		}
		equal(t, "what looking records", strings.TrimPrefix(g.recordText(), record), "")
	})
}

func TestConsoleShowsPullRequestGates(t *testing.T) {
	m := startMergeRig(t)
	m.push(t, "work.txt")
	m.sh(t, "cd app && sandgate-pr create --title '<i>Work</i>'")
	m.ci.API(t, "POST /repos/"+m.repository+"/statuses/"+strings.TrimSpace(m.sh(t, "git -C app rev-parse HEAD")), `{"context": "test", "state": "failure"}`, nil)
	record := m.gateway.recordLines(t, recordLine{Sandbox: m.name})
	m.gateway.atBothWidths(t, func(t *testing.T, b *tab) {
		b.open("/ui/sandboxes/" + m.name)
		b.sees("topic", "#1 <i>Work</i>")
		contains(t, "the checks", b.text("[data-gate=checks]"), "failed", "test ended as")
		contains(t, "the reviews", b.text("[data-gate=reviews]"), "pending", "0 of the 1 approvals")
		contains(t, "the head", b.text("[data-gate=head]"), "passed")
		b.check("sandbox-pull-request")
	})
	equal(t, "the sandbox's lines", len(m.gateway.recordLines(t, recordLine{Sandbox: m.name})), len(record))
	first := m.look(t, "pulls")
	contains(t, "the API's list", first, `"name":"checks","state":"failed"`, `"checked"`)
	m.push(t, "work.txt")
	lacks(t, "the gates after a new push", m.look(t, "pulls"), "test ended as")
}

func TestOnlyOperatorsWatchASandbox(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	g := s.gateway
	s.put(t, "token", g.token(t, "operator"))
	job := s.startWatchedJob(t, "cat token; echo; echo API_TOKEN=hunter2hunter2; touch written; sleep 600")
	for _, route := range []string{"overview", "pulls", "jobs/" + job} {
		g.request(t, "agent", "GET", s.route(route), nil).refused(t, http.StatusForbidden, "operator")
	}
	g.request(t, "operator", "GET", s.route("jobs/none"), nil).refused(t, http.StatusNotFound, "no job")
	s.await(t, "test -e written")
	s.call(t, "sandbox_job_output", input{"job": job}).ok(t)
	tail := s.look(t, "jobs/"+job)
	contains(t, "the tail", tail, `"output":"***\nAPI_TOKEN=`)
	lacks(t, "the tail", tail, "hunter2")
	contains(t, "the overview", s.look(t, "overview"), fmt.Sprintf(`"name":%q`, s.name), `"summary":"cat token;`, `"running":true`, `"name":"policy"`)
}
