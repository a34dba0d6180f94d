package e2e

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/rig"
)

// recorded waits for a line of sandgate audit that has every part, and returns its id.
func (g *gateway) recorded(t testing.TB, parts ...string) (id string) {
	t.Helper()
	eventually(t, fmt.Sprintf("the record has a line with %q", parts), func() bool {
	lines:
		for line := range strings.Lines(g.cli(t, "audit")) {
			for _, part := range parts {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			_, id, _ = strings.Cut(line, " id=")
			id, _, _ = strings.Cut(id, " ")
			return true
		}
		return false
	})
	return id
}

// recordedPair wants a decision with the parts of asked, and its result with those of ended.
func (g *gateway) recordedPair(t testing.TB, asked, ended string) {
	t.Helper()
	id := g.recorded(t, strings.Split(asked, "|")...)
	g.recorded(t, append(strings.Split(ended, "|"), " result ", " id="+id+" ", "took=")...)
}

func TestRecordHasEveryCall(t *testing.T) {
	t.Parallel()
	const content = "what-the-file-holds"
	s := onLocal(t)
	w, g := serveWays(t, s), s.gateway
	encoded := base64.StdEncoding.EncodeToString([]byte(content))

	s.call(t, "sandbox_bash", input{"command": "cat; exit 3", "stdin": content})
	g.recordedPair(t, `call ALLOW|sandbox=box client=agent door=http tool=sandbox_bash|command="cat; exit 3"`, "exit=3")
	s.call(t, "sandbox_bash", input{"command": "sleep 9", "timeout": 0.05})
	g.recordedPair(t, "sleep 9", "exit=124 timed_out=true")
	s.call(t, "sandbox_bash", input{"timeout": 1})
	g.recorded(t, " call ", "error=bad_input")
	s.bash(t, "git push").denied(t, "forbid_git_push")
	g.recorded(t, "call DENY", "rule=forbid_git_push exit=126")
	s.call(t, "sandbox_execute_code", input{"language": "cat", "code": "print(1)"})
	g.recordedPair(t, "tool=sandbox_execute_code|code=print(1)", "exit=0")

	s.mcpOverHTTP(t).call(t, "sandbox_bash", input{"command": "true"}, false)
	g.recordedPair(t, "door=mcp|command=true", "exit=0")

	var job struct{ Job string }
	noError(t, json.Unmarshal(s.call(t, "sandbox_bash", input{"command": "sleep 99", "background": true}).ok(t).body, &job))
	s.call(t, "sandbox_job_stop", input{"job": job.Job})
	g.recordedPair(t, "sleep 99|job="+job.Job, "exit=1")
	g.recordedPair(t, "tool=sandbox_job_stop|job="+job.Job, "")

	s.edit(t, "create", "a", input{"file_text": content}).ok(t)
	g.recordedPair(t, "op=create path="+s.path("a"), "")
	s.edit(t, "str_replace", "a", input{"old_str": content + "x"})
	g.recordedPair(t, "op=str_replace", "error=")
	s.put(t, "b", content)
	g.recordedPair(t, "tool=files|op=write path="+s.path("b"), "")
	noError(t, os.Symlink(".env", s.path("link")))
	s.file(t, http.MethodPut, "link", strings.NewReader(content)).refused(t, http.StatusForbidden)
	g.recordedPair(t, "path="+s.path("link"), "DENY|resolved=")

	for door, way := range map[string]way{"ssh": w.sshDoor, "docker": w.dockerDoor} {
		finish(t, way.python(t, `mkdir -p "$(dirname c)" && base64 -d << 'STRANDS_EOF_1' > c`+"\n"+encoded+"\nSTRANDS_EOF_1"))
		g.recordedPair(t, "door="+door+"|op=write path=c|[data]", "exit=0")
		finish(t, way.python(t, "base64 -d << 'STRANDS_EOF_1' | cat\ncHJpbnQoMik=\nSTRANDS_EOF_1"))
		g.recordedPair(t, "door="+door+"|code=print(2)", "exit=0")
	}
	lacks(t, "the record", g.read("state/audit.jsonl"), content)
	lacks(t, "the record", g.read("state/audit.jsonl"), encoded)

	contains(t, "the record", g.cli(t, "audit", "--verify"), "OK: ")
}

func TestRecordOfTheLockAndTheWire(t *testing.T) {
	t.Parallel()
	s := startGated(t, onLocal(t), spawnOff, "allow_hosts: [allowed.invalid]")
	g := s.gateway
	g.recorded(t, "fetch ALLOW", "target=acme/app", "status=200")
	s.rejects(t, "git push origin HEAD:topic", "forbid_git_push:")
	g.recorded(t, "push DENY", "rule=forbid_git_push", "target=acme/app", "ref=refs/heads/topic:00000000..")
	g.cli(t, "unlock", s.name, "--reason", "release")
	g.recorded(t, " lock ", "client=operator", "op=unlock", "reason=release")
	s.sh(t, "git -C app push -q origin HEAD:topic")
	g.recordedPair(t, "push ALLOW|ref=refs/heads/topic", "status=200")
	s.bash(t, "git ls-remote http://refused.invalid/a")
	g.recorded(t, "host DENY", "refused.invalid")
	g.cli(t, "unlock", s.name, "--for", "50ms")
	g.recorded(t, " lock ", "op=expire")
}

func TestRecordOfAPIRequests(t *testing.T) {
	t.Parallel()
	s := serveGH(t, onLocal(t), "")
	s.unseen(t, "gh pr comment 1 --body the-comment; gh api -X PUT repos/acme/app/pulls/1/merge")
	s.gateway.recordedPair(t, `api ALLOW|op="mutation addComment"`, "status=200")
	s.gateway.recorded(t, "api DENY", "rule=forbid_gh_pr_merge", "PUT ", "pulls/1/merge")
	lacks(t, "the record", s.gateway.read("state/audit.jsonl"), "the-comment")
}

func TestRecordOfSpawnsAndLogOnly(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "policy: {mode: log_only}", "spawn_check: require")
	s.put(t, "unseen.sh", "git merge topic; true")
	s.bash(t, "git push; sh unseen.sh")
	s.gateway.recordedPair(t, "call LOG_ONLY|rule=forbid_git_push", "LOG_ONLY|exit=0")
	s.gateway.recorded(t, "spawn LOG_ONLY", "client=agent", "rule=forbid_git_merge", `command="git merge topic"`, `parent="sh unseen.sh"`)
}

func TestRecordMasksSecrets(t *testing.T) {
	t.Parallel()
	s, tokenFile := onLocal(t), writeFile(t, filepath.Join(rig.Dir(t), "token"), "first-of-the-forge")
	s.settings = append(s.settings, "env: [OWN=of-the-sandbox]", "secret_env: [OWN]")
	g := serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{
		fmt.Sprintf("forges: [{url: 'https://forge.invalid', token_file: %q, repositories: [a/b], sandboxes: [box]}]", tokenFile),
	}})
	writeFile(t, tokenFile, "second-of-the-forge")
	s.sh(t, ": first-of-the-forge second-of-the-forge of-the-sandbox https://me:word@host.invalid "+g.token(t, "operator"))
	g.recorded(t, `command=": *** *** *** https://***@host.invalid ***"`)
}

func TestNothingRunsUnrecorded(t *testing.T) {
	t.Parallel()
	s := startGated(t, onLocal(t), "lock: unlocked")
	g, file := s.gateway, s.gateway.state(audit.FileName)
	pushing := s.stream(t, input{"command": "echo; until test -e go; do sleep 0.05; done; git -C app push origin HEAD:topic"})
	noError(t, os.Rename(file, file+".aside"))
	noError(t, os.Mkdir(file, 0o700))

	writeFile(t, s.path("go"), "")
	_, stderr, _ := pushing.rest(t)
	contains(t, "the push", stderr, "cannot write its record")
	equal(t, "the pushes that reached the forge", s.forge.Pushes(), 0)
	s.bash(t, "touch ran").refused(t, http.StatusInternalServerError, "cannot write its record")
	s.edit(t, "create", "ran", input{"file_text": ""}).refused(t, http.StatusInternalServerError, "cannot write its record")
	g.cli(t, "lock", s.name)
	contains(t, "unlocking", finish(t, g.command(t, "unlock", s.name)).stderr, "the lock is unchanged")
	equal(t, "the lock", s.status(t).Lock.State, "locked")

	noError(t, os.Remove(file))
	noError(t, os.Rename(file+".aside", file))
	s.sh(t, "test ! -e ran")
	contains(t, "the report", g.cli(t, "audit", "--verify"), "lines could not be written", "OK: ")
}

func TestAuditCommand(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	g := serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"audit: {max_file_bytes: 1000}"}})
	follow := g.command(t, "audit", "--follow", "--denied")
	followed, err := follow.StdoutPipe()
	noError(t, err)
	noError(t, follow.Start())
	defer func() { _, _ = follow.Process.Kill(), follow.Wait() }()

	s.sh(t, ": '\x1b[2J\u009b\u202e\r\nforged'")
	g.stop(t, syscall.SIGKILL)
	writeFile(t, g.state(audit.FileName), g.read("state/audit.jsonl")+`{"v":1,"se`)
	g.launch(t)
	for range 5 {
		s.sh(t, "true")
	}
	s.bash(t, "git merge topic").denied(t, "forbid_git_merge")
	line, err := bufio.NewReader(followed).ReadString('\n')
	noError(t, err)
	contains(t, "what was followed", line, "rule=forbid_git_merge")
	g.stop(t, syscall.SIGTERM)

	contains(t, "the text", g.cli(t, "audit"), `\x1b[2J\u009b\u202e\r\nforged`, "op=repair", "gateway op=start", "gateway op=stop")
	contains(t, "the JSON", g.cli(t, "audit", "--json"), `\u001b[2J\u009b\u202e\r\nforged`)
	for flags, want := range map[string]int{
		"--denied": 1, "--rule forbid_git_merge": 1, "--client agent --sandbox box --since 7d": 13,
		"--client operator": 0, "--sandbox other": 0, "--since 2999-01-01": 0,
	} {
		equal(t, "the lines of "+flags, strings.Count(g.cli(t, "audit", strings.Fields(flags)...), "\n"), want)
	}
	for _, flags := range []string{"--since yesterday", "--verify --denied", "--anchor ab"} {
		equal(t, "the exit code of "+flags, finish(t, g.command(t, "audit", strings.Fields(flags)...)).code, 2)
	}
	contains(t, "with no record", finish(t, sandgate(t, "audit", "--state-dir", t.TempDir())).stderr, "there is no record")

	contains(t, "the report", g.cli(t, "audit", "--verify", "--json"), `"ok":true`)
	rotated, err := filepath.Glob(g.state("audit-*.jsonl"))
	noError(t, err)
	writeFile(t, rotated[1], strings.Replace(g.read("state/"+filepath.Base(rotated[1])), "agent", "other", 1))
	broken := finish(t, g.command(t, "audit", "--verify"))
	equal(t, "the exit code", broken.code, 1)
	contains(t, "the report", broken.stdout, filepath.Base(rotated[1]), "was changed", "BROKEN")
}
