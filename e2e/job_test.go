package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/serve/servetest"
)

const jobOutput, jobStop = "sandbox_job_output", "sandbox_job_stop"

// A jobState is the result of a job's start, or of a job tool.
type jobState struct {
	result
	Job           string
	Running, Lost bool
	UnreadBytes   int `json:"unread_bytes"`
}

func (r reply) job(t testing.TB) (state jobState) {
	t.Helper()
	if r.status != http.StatusOK {
		t.Fatalf("got %d %s, want a job", r.status, brief(string(r.body)))
	}
	noError(t, json.Unmarshal(r.body, &state))
	return state
}

func (s *sandbox) startJob(t testing.TB, script string) string {
	t.Helper()
	return s.call(t, "sandbox_bash", input{"command": script, "background": true}).job(t).Job
}

// readJob reads to a job's end, and returns the last result with all the output.
func (s *sandbox) readJob(t testing.TB, id string) (last jobState) {
	t.Helper()
	var stdout, stderr string
	eventually(t, "the job ends", func() bool {
		last = s.call(t, jobOutput, input{"job": id}).job(t)
		stdout, stderr = stdout+last.Output, stderr+last.Error
		return !last.Running && last.UnreadBytes == 0
	})
	last.Output, last.Error = stdout, stderr
	return last
}

// awaitOutput returns the first read of a job that has some stdout.
func (s *sandbox) awaitOutput(t testing.TB, id string) (r reply) {
	t.Helper()
	eventually(t, "the job prints", func() bool {
		r = s.call(t, jobOutput, input{"job": id})
		return r.job(t).Output != ""
	})
	return r
}

// untilExists is a script that waits for a file.
func untilExists(name string) string { return "until [ -e " + name + " ]; do sleep 0.02; done" }

func TestJobs(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		t.Run("reads", func(t *testing.T) {
			id := s.startJob(t, `printf 'one\342\202'; until [ -e go ]; do sleep 0.05; done; printf '\254'; echo oops >&2; exit 3`)
			first := s.awaitOutput(t, id)
			equal(t, "the first read", first.job(t), jobState{Job: id, Running: true, result: result{Output: "one"}})
			lacks(t, "a running job's result", string(first.body), "exit_code")
			equal(t, "an empty read", s.call(t, jobOutput, input{"job": id, "wait": 0}).job(t), jobState{Job: id, Running: true})
			s.sh(t, "touch go")
			equal(t, "the rest", s.readJob(t, id), jobState{Job: id, result: result{Output: "€", Error: "oops\n", ExitCode: 3}})
			equal(t, "a late stop", s.call(t, jobStop, input{"job": id}).job(t), jobState{Job: id, result: result{ExitCode: 3}})
		})
		t.Run("stop", func(t *testing.T) {
			const alive = `for pid in $(cat pids); do grep -s '^State:.[^Z]' /proc/$pid/status; done; test -s pids`
			s.sh(t, "sleep 600 & echo $! >bystander")
			id := s.startJob(t, family(t))
			equal(t, "the output", s.awaitOutput(t, id).Output, "ready\n")
			equal(t, "the stop", s.call(t, jobStop, input{"job": id}).job(t), jobState{Job: id, result: result{ExitCode: 137}})
			equal(t, "the survivors", s.sh(t, alive), "")

			id = s.startJob(t, strings.TrimSuffix(family(t), "wait")+"env -i sleep 600 >/dev/null 2>&1 & echo $! >>pids")
			equal(t, "the exit code", s.readJob(t, id).ExitCode, 0)
			contains(t, "the children", s.sh(t, alive), "State")
			s.call(t, jobStop, input{"job": id}).ok(t)
			equal(t, "the survivors of a job that had exited", s.sh(t, alive), "")
			s.sh(t, `kill -0 "$(cat bystander)"`)
		})
		t.Run("timeout", func(t *testing.T) {
			last := s.readJob(t, s.call(t, "sandbox_bash", input{"command": "sleep 600", "background": true, "timeout": 0.2}).job(t).Job)
			equal(t, "the end", fmt.Sprint(last.ExitCode, last.TimedOut), "124 true")
		})
		t.Run("lost link", func(t *testing.T) {
			id := s.startJob(t, "yes kept | head -n 7000; "+untilExists("heard")+"; kill -KILL $PPID; sleep 600")
			// The link is lost while the gateway holds output that did not fit in a read.
			var read string
			eventually(t, "the gateway has all the output", func() bool {
				page := s.call(t, jobOutput, input{"job": id}).job(t)
				read += page.Output
				return len(read)+page.UnreadBytes == 7000*len("kept\n")
			})
			s.bash(t, "touch heard") // This call may be lost too.
			last := s.readJob(t, id)
			equal(t, "the output", read+last.Output, strings.Repeat("kept\n", 7000))
			equal(t, "the end", fmt.Sprint(last.ExitCode, last.Lost), "125 true")
			contains(t, "stderr", last.Error, "sandgate: the job was lost")
			equal(t, "lost, at a stop", s.call(t, jobStop, input{"job": id}).job(t).Lost, true)
			equal(t, "the next job's output", s.readJob(t, s.startJob(t, "echo next")).Output, "next\n")
		})
	})
}

func TestJobRefusals(t *testing.T) {
	t.Parallel()
	s, rules := onLocal(t), writeFile(t, filepath.Join(rig.Dir(t), "jobs.cedar"), `@id("no_stop")
		forbid (principal == Client::"guest", action == Action::"tool:call", resource) when { context.tool == "sandbox_job_stop" };`)
	g := serve(t, setup{
		sandboxes: []*sandbox{s},
		clients:   []string{"{name: guest, sandboxes: [box]}"},
		settings:  []string{"limits: {max_jobs: 1}", fmt.Sprintf("policy: {locked: [merge-locked, %q]}", rules)},
	})
	as := func(client, tool string, in input) reply {
		return g.request(t, client, "POST", s.route(tool), in.reader(t))
	}
	as("agent", "sandbox_bash", input{"command": "git push", "background": true}).denied(t, "forbid_git_push")
	as("agent", "sandbox_bash", input{"command": "true", "cwd": "/absent", "background": true}).refused(t, http.StatusBadRequest, "/absent")
	id := s.startJob(t, "echo private; sleep 600")
	as("agent", "sandbox_bash", input{"command": "true", "background": true}).refused(t, http.StatusTooManyRequests, "max_jobs", id)
	as("agent", jobOutput, input{}).refused(t, http.StatusBadRequest, "job")
	as("agent", jobOutput, input{"job": id, "wait": -1}).refused(t, http.StatusBadRequest, "wait")

	as("guest", jobOutput, input{"job": id}).refused(t, http.StatusNotFound)
	as("operator", jobStop, input{"job": id}).refused(t, http.StatusNotFound)
	lacks(t, "another client's error", as("guest", jobOutput, input{"job": "other"}).Error, id)
	own := as("guest", "sandbox_bash", input{"command": "true", "background": true}).job(t).Job
	as("guest", jobStop, input{"job": own}).denied(t, "no_stop")
	equal(t, "the owner's read", s.awaitOutput(t, id).Output, "private\n")

	as("agent", jobStop, input{"job": id}).job(t)
	for range 4 {
		s.readJob(t, s.startJob(t, "true"))
	}
	as("agent", jobOutput, input{"job": id}).refused(t, http.StatusNotFound)
	as("guest", jobOutput, input{"job": own}).ok(t)
}

func TestJobOutputIsBounded(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	s.settings = append(s.settings, "env: [KEY=hunter2-secret]", "secret_env: [KEY]")
	serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"limits: {max_output_chars: 100, job_buffer_bytes: 1000}"}})

	id := s.startJob(t, "yes € | head -n 250; touch paged")
	s.await(t, "test -e paged")
	page := s.call(t, jobOutput, input{"job": id}).job(t)
	equal(t, "a page's length", utf8.RuneCountInString(page.Output), 100)
	equal(t, "the pages", page.Output+s.readJob(t, id).Output, strings.Repeat("€\n", 250))

	flood := s.readJob(t, s.startJob(t, "yes | head -c 3000000; echo last")).Output
	contains(t, "a flood", flood, "bytes dropped here", "y\nlast\n")

	id = s.startJob(t, "printf 'key: hunter2'; "+untilExists("rest")+"; echo -secret")
	equal(t, "the output before half of a secret", s.awaitOutput(t, id).Output, "key: ")
	s.sh(t, "touch rest")
	equal(t, "a secret", s.readJob(t, id).Output, "***\n")

	id = s.startJob(t, untilExists("left")+"; echo kept")
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	go send(s.toolRequest(t, jobOutput, input{"job": id, "wait": 600}).WithContext(ctx))
	read := s.gateway.recorded(t, "tool="+jobOutput, "job="+id)
	leave()
	s.gateway.recorded(t, " id="+read+" ", "error=canceled")
	s.sh(t, "touch left")
	equal(t, "the output after a reader left", s.readJob(t, id).Output, "kept\n")
}

func TestMaxTimeoutCapsJobs(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "max_timeout: 200ms")
	contains(t, "a capped job's stderr", s.readJob(t, s.startJob(t, "sleep 600")).Error, "max_timeout")
}

func TestJobExpiry(t *testing.T) {
	t.Parallel()
	inProcess := servetest.Start(t)
	s := &sandbox{name: "box", gateway: &gateway{url: inProcess.URL, dir: filepath.Dir(inProcess.StateDir)}}
	sleeper := inProcess.Sleeper("job")
	running, finished := s.startJob(t, sleeper.Script), s.startJob(t, "exit 7")
	s.readJob(t, finished)
	inProcess.Clock.Advance(59 * time.Minute)
	equal(t, "the exit code", s.readJob(t, finished).ExitCode, 7)
	inProcess.Clock.Advance(time.Minute)
	s.call(t, jobOutput, input{"job": finished}).refused(t, http.StatusNotFound, "an hour", running)
	sleeper.Await(true)
	inProcess.Stop()
	sleeper.Await(false)
}

func TestJobsAndProgressOverMCP(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	overHTTP := &mcp.StreamableClientTransport{Endpoint: s.gateway.url + "/mcp", HTTPClient: &http.Client{Transport: bearer(s.gateway.token(t, "agent"))}}
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		for name, transport := range map[string]mcp.Transport{"http": overHTTP, "stdio": &mcp.CommandTransport{Command: s.gateway.command(t, "mcp", "--client", "agent")}} {
			t.Run(name+" "+version, func(t *testing.T) {
				t.Parallel()
				// The command ends only once its progress has been heard.
				heard := s.path(name + version)
				client := mcp.NewClient(&mcp.Implementation{Name: "e2e"}, &mcp.ClientOptions{
					ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
						writeFile(t, heard, fmt.Sprint(r.Params.ProgressToken))
					},
				})
				session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
				noError(t, err)
				defer session.Close()
				call := &mcp.CallToolParams{Name: "sandbox_bash", Arguments: input{"command": fmt.Sprintf("until grep -s token %s; do sleep 0.1; done", heard), "timeout": patience.Seconds()}}
				call.SetProgressToken("token")
				res, err := session.CallTool(t.Context(), call)
				noError(t, err)
				equal(t, "whether the call timed out", res.IsError, false)

				agent := mcpClient{session}
				started := agent.call(t, "sandbox_bash", input{"command": "exit 4", "background": true}, false)
				contains(t, "the start", started, jobOutput, jobStop)
				contains(t, "the read", agent.call(t, jobOutput, input{"job": strings.Fields(started)[0][1:]}, false), "exit code 4")
			})
		}
	}
}
