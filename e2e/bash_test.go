package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

func TestBash(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		t.Run("streams and exit code", func(t *testing.T) {
			r := s.bash(t, "echo out; echo err >&2; exit 3")
			equal(t, "the status", r.status, http.StatusOK)
			equal(t, "the result", r.result, result{Output: "out\n", Error: "err\n", ExitCode: 3})
		})
		t.Run("killed by a signal", func(t *testing.T) {
			equal(t, "the exit code", s.bash(t, "kill -TERM $$").ExitCode, 128+15)
		})
		t.Run("cwd, env and stdin", func(t *testing.T) {
			s.sh(t, "mkdir 'a dir'")
			const value = "it's \"$HOME\"\n`x`"
			r := s.call(t, "sandbox_bash", input{
				"command": `pwd; printf '%s\n' "$Word"; cat`,
				"cwd":     s.path("a dir"), "env": input{"Word": value}, "stdin": "piped",
			})
			equal(t, "the output", r.ok(t).Output, s.path("a dir")+"\n"+value+"\npiped")
		})
		t.Run("each call is fresh", func(t *testing.T) {
			s.sh(t, "cd /; export LEFT=over")
			equal(t, "the output", s.sh(t, `pwd; echo "$LEFT|$SANDGATE_SANDBOX|$Configured"`), s.dir+"\n|box|a=b\n")
		})
		t.Run("null fields and the other name", func(t *testing.T) {
			r := s.call(t, "sandbox_shell", input{"command": "echo hi", "timeout": nil, "cwd": nil, "env": nil, "stdin": nil})
			equal(t, "the output", r.ok(t).Output, "hi\n")
		})
		t.Run("bash where there is one", func(t *testing.T) {
			equal(t, "whether the shell is bash", s.sh(t, `echo "$BASH_VERSION"`) != "\n", s.bash(t, "command -v bash").ExitCode == 0)
		})
		t.Run("a private temp directory", func(t *testing.T) {
			contains(t, "its mode", s.sh(t, `touch "$TMPDIR/x" && ls -ld "$TMPDIR"`), "drwx------")
		})
		t.Run("bare cat", func(t *testing.T) {
			equal(t, "the output", s.sh(t, "cat; echo after"), "after\n")
		})
		t.Run("a 1 MiB script", func(t *testing.T) {
			s.sh(t, "cat >big <<'EOF'\n"+strings.Repeat(strings.Repeat("x", 1023)+"\n", 1024)+"EOF\n")
			equal(t, "the size", len(s.get(t, "big")), 1<<20)
		})
		t.Run("long output keeps its head and tail", func(t *testing.T) {
			r := s.bash(t, "echo head; yes é | head -n 200000; echo tail").ok(t)
			equal(t, "truncated", r.Truncated, true)
			equal(t, "the ends kept", strings.HasPrefix(r.Output, "head\né") && strings.HasSuffix(r.Output, "é\ntail\n"), true)
			lacks(t, "the output", r.Output, string(utf8.RuneError))
			if n := utf8.RuneCountInString(r.Output); n < 29000 || n > 30500 {
				t.Errorf("kept %d characters, want about 30,000", n)
			}
		})
		t.Run("binary output", func(t *testing.T) {
			r := s.bash(t, `printf 'a\377\000b'`).ok(t)
			equal(t, "whether the JSON is UTF-8", utf8.Valid(r.body), true)
			equal(t, "the output", r.Output, "a\uFFFD\x00b")
		})
	}, "env: [Configured=a=b]")
}

func TestNothingIsLeftInTheWorkspace(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		equal(t, "the listing", s.sh(t, "ls -A"), "")
	})
}

func TestGitNeverWaits(t *testing.T) {
	withGit(t, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		r := s.bash(t, "touch new && git add new && git commit")
		if r.status != http.StatusOK || r.ExitCode == 0 || r.TimedOut {
			t.Errorf("a commit with no message gave %d %s, want a prompt failure", r.status, r.body)
		}
		contains(t, "the log", s.sh(t, "git --paginate log"), "First commit")
	})
}

func TestStreaming(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		t.Run("output arrives while the command runs", func(t *testing.T) {
			// The command cannot end until its first chunk, cut within a character, is read.
			live := s.stream(t, input{"command": `printf 'a\342\202'; until [ -e go ]; do sleep 0.05; done; printf '\254'; echo err >&2; exit 4`})
			equal(t, "the first line", live.next(t), result{Type: "chunk", Stream: "stdout", Data: "a"})
			s.sh(t, "touch go")
			stdout, stderr, last := live.rest(t)
			equal(t, "stdout", stdout, "€")
			equal(t, "stderr", stderr, "err\n")
			equal(t, "the exit code", last.ExitCode, 4)
		})
		t.Run("never cut", func(t *testing.T) {
			stdout, _, _ := s.stream(t, input{"command": "yes €€ | head -n 300000"}).rest(t)
			equal(t, "stdout", stdout, strings.Repeat("€€\n", 300000))
		})
		t.Run("timeout", func(t *testing.T) {
			_, _, last := s.stream(t, input{"command": "sleep 600", "timeout": 1}).rest(t)
			equal(t, "the exit code", last.ExitCode, 124)
			equal(t, "timed_out", last.TimedOut, true)
		})
	})
}

func Test200CallsAtOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		var replies [200]reply
		var calls sync.WaitGroup
		for i := range replies {
			req := s.toolRequest(t, "sandbox_bash", input{"command": fmt.Sprintf("sleep 1; echo %d", i)})
			calls.Go(func() { replies[i] = send(req) })
		}
		calls.Wait()
		for i, r := range replies {
			equal(t, "the output", r.ok(t).Output, fmt.Sprintln(i))
		}
	})
}
