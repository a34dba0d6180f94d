package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"
)

type listedJob struct {
	Job, Client, Command string
	Started              time.Time
	Running              bool
}

func (r reply) jobs(t testing.TB) []listedJob {
	t.Helper()
	var list struct{ Jobs []listedJob }
	noError(t, json.Unmarshal(r.ok(t).body, &list))
	return list.Jobs
}

func TestJobsAreListedAndAnOperatorStopsThem(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	s.settings = append(s.settings, "env: [GIVEN=from-the-settings]", "secret_env: [GIVEN]")
	g := serve(t, setup{sandboxes: []*sandbox{s}, clients: []string{"{name: guest, sandboxes: [box]}"}})
	list := func(client string) reply { return g.request(t, client, "GET", s.route("jobs"), nil) }
	stop := func(client, id string) reply { return g.request(t, client, "POST", s.route("jobs/"+id+"/stop"), nil) }
	contains(t, "an empty list", string(list("agent").body), `"jobs":[]`)

	const rest = "\necho kept; touch up; sleep 600 # \x1b[2J"
	id := s.startJob(t, "MY_TOKEN=hunter22 true from-the-settings"+rest)
	long := input{"command": ": " + g.token(t, "guest") + strings.Repeat(" é", 9000), "background": true}
	theirs := g.request(t, "guest", "POST", s.route("sandbox_bash"), long.reader(t)).job(t).Job
	s.await(t, "test -e up")

	own, all := list("agent").jobs(t), list("operator").jobs(t)
	if len(own) != 1 || len(all) != 2 || own[0].Started.IsZero() {
		t.Fatalf("the agent sees %+v, and the operator %+v", own, all)
	}
	equal(t, "the job", own[0], listedJob{id, "agent", "MY_TOKEN=*** true ***" + rest, own[0].Started, true})
	equal(t, "the later job", all[1].Job+" "+all[1].Client, theirs+" guest")
	lacks(t, "a command", all[1].Command, g.token(t, "guest"))
	equal(t, "whether a long command is cut", len(all[1].Command) < 1100 && strings.HasSuffix(all[1].Command, "…"), true)
	overMCP := s.mcpOverHTTP(t).call(t, "sandbox_job_list", nil, false)
	contains(t, "the tool's text", overMCP, id, "running", "true ***")
	lacks(t, "the tool's text", overMCP, theirs)
	contains(t, "sandgate jobs", g.cli(t, "jobs", "box"), id, theirs, `\necho kept`, `\x1b[2J`)
	contains(t, "sandgate jobs --json", g.cli(t, "jobs", "box", "--json"), `{"jobs":[{"job":"`+id)

	stop("guest", id).refused(t, http.StatusForbidden, "operator")
	stop("operator", "absent").refused(t, http.StatusNotFound, "absent")
	equal(t, "an empty --stop's exit code", finish(t, g.command(t, "jobs", "box", "--stop", "")).code, 2)
	contains(t, "the stop", g.cli(t, "jobs", "box", "--stop", id), id, "exit code 137")
	g.recorded(t, " job ", "client=operator", "op=stop", "job="+id, "target=agent")
	last := s.readJob(t, id)
	equal(t, "the owner's output", last.Output, "kept\n")
	contains(t, "the owner's stderr", last.Error, `operator "operator" stops this job`)
}
