package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func (s *sandbox) runCode(t testing.TB, language, code string) reply {
	t.Helper()
	return s.call(t, "sandbox_execute_code", input{"language": language, "code": code})
}

func TestCode(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		equal(t, "the result", s.runCode(t, "sh", "cat\necho out; echo err >&2; exit 3").result, result{Output: "out\n", Error: "err\n", ExitCode: 3})
		equal(t, "1 MiB of code", s.runCode(t, "/bin/sh", "cat\n"+strings.Repeat("# padding\n", 110000)+"echo end").ok(t).Output, "end\n")
		r := s.call(t, "sandbox_execute_code", input{"language": "sh", "code": "echo $PWD $A", "cwd": "/", "env": input{"A": "1"}})
		equal(t, "cwd and env", r.Output, "/ 1\n")
		equal(t, "timed_out", s.call(t, "sandbox_execute_code", input{"language": "sh", "code": "sleep 300", "timeout": 0.2}).TimedOut, true)

		for _, shell := range []string{"sh", "bash", "/bin/bash", "dash", "zsh"} {
			s.runCode(t, shell, "touch ran\ngit push origin main").denied(t, "forbid_git_push")
		}
		s.sh(t, "test ! -e ran")
		s.runCode(t, "cobol9", "x").refused(t, http.StatusNotFound, "cobol9", "no such program")
		for _, language := range []string{"", "python3 -u", "sh;id", "-c"} {
			s.runCode(t, language, "x").refused(t, http.StatusBadRequest, "language")
		}
		s.call(t, "sandbox_execute_code", input{"language": "sh"}).refused(t, http.StatusBadRequest, "code is required")

		req := s.toolRequest(t, "sandbox_execute_code", input{"language": "sh", "code": "echo streamed"})
		req.Header.Set("Accept", "application/x-ndjson")
		contains(t, "the stream", string(send(req).body), `"data":"streamed\n"`, `"type":"result"`)
	})
}

func TestCodeInOtherLanguages(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	s.put(t, "near.py", "n = 1\n")
	s.put(t, "near.cjs", "exports.n = 1\n")
	s.put(t, "near.mjs", "export const n = 1\n")
	for _, c := range []struct{ language, code string }{
		{"python3", "import sys, near\nprint(sys.stdin.read() + str(near.n))\n" + strings.Repeat("# padding\n", 110000)},
		{"node", "console.log(require('fs').readFileSync(0) + require('./near.cjs').n)"},
		{"node", "import {n} from './near.mjs'\nconsole.log(n)"},
		{"node", "const {n} = await import('./near.mjs')\nconsole.log(n)"},
	} {
		equal(t, "the result of "+brief(c.code), s.runCode(t, c.language, c.code).result, result{Output: "1\n"})
	}
}

func TestCodeUnderReadOnly(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		equal(t, "the result", s.runCode(t, "sh", "echo read").result, result{Output: "read\n"})
		s.runCode(t, "sh", "touch x").denied(t, "default_deny")
		for _, language := range []string{"python3", "node", "cat", "./sh"} {
			s.runCode(t, language, "echo read").denied(t, "default_deny")
		}
	}, "policy: {locked: [read-only]}")
}
