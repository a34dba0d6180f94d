package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/serve/servetest"
)

// inSession runs a script in the named session, however it ends.
func (s *sandbox) inSession(t testing.TB, name, script string) reply {
	t.Helper()
	return s.call(t, "sandbox_bash", input{"command": script, "session": name})
}

func TestSession(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		const show = `echo "$PWD|$A|${Configured-unset}"`
		sub := s.path("a dir")
		s.sh(t, "mkdir 'a dir'")
		t.Run("keeps the directory and exports", func(t *testing.T) {
			equal(t, "the result", s.inSession(t, "keep", `cd 'a dir'; export A="it's"; unset Configured`).result, result{})
			equal(t, "the session", s.inSession(t, "keep", show).Output, sub+"|it's|unset\n")
			equal(t, "exec --session", s.gateway.cli(t, "exec", "box", "--session", "keep", "-c", show), sub+"|it's|unset\n")
			equal(t, "another session", s.inSession(t, "other", show).Output, s.dir+"||yes\n")
			equal(t, "no session", s.sh(t, show), s.dir+"||yes\n")
			theirs := s.gateway.request(t, "operator", "POST", s.route("sandbox_bash"), input{"command": show, "session": "keep"}.reader(t))
			equal(t, "another client's", theirs.Output, s.dir+"||yes\n")
		})
		t.Run("a call's cwd and env last", func(t *testing.T) {
			s.call(t, "sandbox_bash", input{"command": "true", "session": "own", "cwd": sub, "env": input{"A": "given"}}).ok(t)
			equal(t, "the session", s.inSession(t, "own", show).Output, sub+"|given|yes\n")
		})
		t.Run("however a call ends", func(t *testing.T) {
			for i, ending := range []string{
				"cat <<E\nbody\nE", "exit 3", "set -e; false", "exec echo gone", "trap 'echo bye' EXIT; exit 2", "\nno-such-program",
				"PATH=/nowhere", "\n" + strings.Repeat("# padding\n", 20000),
			} {
				name, script := fmt.Sprint("end", i), "cd /; export A=1; "+ending
				equal(t, "the result", s.inSession(t, name, script).result, s.bash(t, script).result)
				equal(t, "the session after "+brief(ending), s.inSession(t, name, show).Output, "/|1|yes\n")
			}
		})
		t.Run("a call that fails to end changes nothing", func(t *testing.T) {
			s.inSession(t, "fail", "export A=1").ok(t)
			s.inSession(t, "fail", "cd /; if then").denied(t, "parse_error")
			equal(t, "timed_out", s.call(t, "sandbox_bash", input{"command": "cd /; sleep 300", "session": "fail", "timeout": 0.2}).TimedOut, true)
			contains(t, "stderr", s.inSession(t, "fail", "cd /; kill -KILL $$").Error, "does not keep")
			contains(t, "stderr", s.inSession(t, "fail", "export A="+strings.Repeat("x", 200<<10)).Error, "over 96 KiB")
			s.inSession(t, "fail", "cat <<E\nno end")
			equal(t, "the session", s.inSession(t, "fail", show).Output, s.dir+"|1|yes\n")
		})
		t.Run("a deleted directory", func(t *testing.T) {
			s.inSession(t, "gone", "mkdir doomed; cd doomed; export A=1").ok(t)
			s.sh(t, "rmdir doomed")
			r := s.inSession(t, "gone", show)
			equal(t, "the output", r.Output, s.dir+"|1|yes\n")
			contains(t, "stderr", r.Error, s.path("doomed"), "is gone")
			equal(t, "the next stderr", s.inSession(t, "gone", show).Error, "")
		})
		t.Run("calls wait, and jobs do not", func(t *testing.T) {
			s.inSession(t, "queue", "export A=before").ok(t)
			first := s.stream(t, input{"command": "echo up; until [ -e go ]; do sleep 0.05; done; export A=first", "session": "queue"})
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			equal(t, "a waiter's status", send(s.toolRequest(t, "sandbox_bash", input{"command": "touch jumped", "session": "queue"}).WithContext(ctx)).status, 0)
			s.call(t, "sandbox_bash", input{"command": `echo $A >job; export A=job`, "session": "queue", "background": true}).ok(t)
			s.await(t, "grep -q before job")
			second, req := make(chan reply), s.toolRequest(t, "sandbox_bash", input{"command": "echo $A; test ! -e jumped", "session": "queue"})
			go func() { second <- send(req) }()
			s.sh(t, "touch go")
			first.rest(t)
			equal(t, "the second call's output", (<-second).ok(t).Output, "first\n")
		})
		t.Run("the policy and the mask see it", func(t *testing.T) {
			s.inSession(t, "seen", "export VERB=push; export KEY=$(echo made-in)-the-shell").ok(t)
			s.inSession(t, "seen", "git $VERB origin main").denied(t, "forbid_git_push")
			lacks(t, "the output", s.inSession(t, "seen", "echo $KEY").ok(t).Output, "made-in-the-shell")
		})
		t.Run("outlasts its runner", func(t *testing.T) {
			s.inSession(t, "lost", "cd /; export A=1").ok(t)
			s.inSession(t, "lost", "kill -KILL $PPID; sleep 5")
			s.await(t, "true")
			equal(t, "the session", s.inSession(t, "lost", show).Output, "/|1|yes\n")
		})
	}, "env: [Configured=yes]", "secret_env: [KEY]")
}

func TestSessionKeepsAVirtualenv(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	s.inSession(t, "py", "python3 -m venv --without-pip venv && . venv/bin/activate").ok(t)
	equal(t, "the prefix", s.inSession(t, "py", "python -c 'import sys; print(sys.prefix)'").Output, s.path("venv")+"\n")
}

func TestSessionUnderReadOnly(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		equal(t, "the result", s.inSession(t, "look", "cd /").result, result{})
		contains(t, "stderr", s.inSession(t, "look", "export PATH=/x:$PATH").ok(t).Error, "would deny every command")
		equal(t, "the result", s.inSession(t, "look", "pwd").result, result{Output: "/\n"})
	}, "policy: {locked: [read-only]}")
}

func TestSessionsExpireAndAreBounded(t *testing.T) {
	t.Parallel()
	g := servetest.Start(t)
	call := func(client, name, script string) reply {
		req, err := http.NewRequestWithContext(t.Context(), "POST", g.URL+"/v1/sandboxes/box/sandbox_bash", input{"command": script, "session": name}.reader(t))
		noError(t, err)
		req.Header.Set("Authorization", "Bearer "+g.Token(client))
		return send(req)
	}
	for i := range 64 {
		call("agent", fmt.Sprint(i), "cd /").ok(t)
	}
	call("agent", "more", "true").refused(t, http.StatusTooManyRequests, "limits.max_sessions")
	call("neighbour", "more", "true").ok(t)
	call("agent", "a\nb", "true").refused(t, http.StatusBadRequest, "session")

	g.Clock.Advance(7 * time.Hour)
	call("agent", "0", "true").ok(t)
	g.Clock.Advance(7 * time.Hour)
	equal(t, "a session in use", call("agent", "0", "pwd").Output, "/\n")
	call("agent", "1", "pwd").refused(t, http.StatusConflict, "nothing ran", "expired")
	equal(t, "the session afresh", call("agent", "1", "pwd").Output, g.Workspace+"\n")
	call("agent", "more", "true").ok(t)
}

// BenchmarkSession sets a call in a session beside a fresh one.
func BenchmarkSession(b *testing.B) {
	s := start(b, onLocal(b))
	s.sh(b, "true")
	spent := map[string]time.Duration{}
	for b.Loop() {
		for _, name := range []string{"", "kept"} {
			began := time.Now()
			s.inSession(b, name, "true").ok(b)
			spent[name] += time.Since(began)
		}
	}
	b.ReportMetric(float64(spent["kept"])/float64(spent[""]), "session/fresh")
}
