package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const teamRules = `
@id("guest_no_shell") @description("Use the editor instead.")
forbid (principal == Client::"guest", action == Action::"tool:call", resource) when { context.tool == "sandbox_bash" };
@id("no_uname_while_locked")
forbid (principal, action == Action::"shell:spawn", resource == Sandbox::"box") when { context.locked && context.program == "uname" };
forbid (principal, action == Box::Action::"shell:spawn", resource) when { context.input.program == "whoami" };
@id("overflows")
forbid (principal, action == Action::"shell:spawn", resource) when { context.program == "seq" && context.arg_count + 9223372036854775807 < 0 };
`

func TestPolicyOperatorRules(t *testing.T) {
	t.Parallel()
	s, file := onLocal(t), writeFile(t, filepath.Join(rig.Dir(t), "team.cedar"), teamRules)
	g := serve(t, setup{
		sandboxes: []*sandbox{s},
		clients:   []string{"{name: guest, sandboxes: [box]}"},
		settings:  []string{fmt.Sprintf("policy: {locked: [merge-locked, %q], unlocked: [merge-unlocked, %[1]q]}", file)},
	})
	for _, tool := range []string{"sandbox_bash", "sandbox_shell"} {
		r := g.request(t, "guest", "POST", s.route(tool), input{"command": "true"}.reader(t))
		r.denied(t, "guest_no_shell")
		contains(t, "the denial", r.Error, "Use the editor instead.")
		s.call(t, tool, input{"command": "true"}).ok(t)
	}
	g.request(t, "guest", "POST", s.route("sandbox_file_editor"), input{"command": "view", "path": s.dir}.reader(t)).ok(t)
	s.bash(t, "env whoami").denied(t, "team.cedar:6")
	s.bash(t, "seq 3").denied(t, "policy_error")
	s.bash(t, "uname").denied(t, "no_uname_while_locked")
	g.cli(t, "unlock", s.name)
	s.sh(t, "uname")
}

func TestPolicyMistakeStopsStartUp(t *testing.T) {
	t.Parallel()
	dir := rig.Dir(t)
	writeFile(t, dir+"/team.cedar", strings.Replace(teamRules, "context.locked", "context.lokced", 1))
	c := setup{sandboxes: []*sandbox{onLocal(t)}, settings: []string{"policy: {unlocked: [merge-unlocked, team.cedar]}"}}
	out := finish(t, sandgate(t, "serve", "--config", writeFile(t, dir+"/sandgate.yaml", c.yaml())))
	equal(t, "the exit code", out.code, 1)
	contains(t, "the error", out.stderr, "team.cedar:4", "context.lokced")
}

func TestPolicySettings(t *testing.T) {
	t.Parallel()
	runOn(t, "log_only", onLocal, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		s.sh(t, pushTopic)
		contains(t, "the remote", s.remoteRefs(t), "topic")
		s.put(t, ".env", "A=1")
		contains(t, "the log", s.gateway.log(), "forbid_git_push", "forbid_secret_write")
	}, "policy: {mode: log_only}")

	runOn(t, "disable_rules", onLocal, func(t *testing.T, s *sandbox) {
		s.sh(t, "touch a && chmod 777 a")
		s.bash(t, "git merge topic").refused(t, http.StatusForbidden, "forbid_git_merge", "disable_rules")
	}, "policy: {disable_rules: [forbid_chmod_777]}")

	runOn(t, "allow_secret_files", onLocal, func(t *testing.T, s *sandbox) {
		s.put(t, "pkg/testdata/a.pem", "x")
		s.edit(t, "create", "testdata/b.pem", input{"file_text": "x"}).ok(t)
		s.sh(t, "echo x >testdata/c.pem")
		s.bash(t, "echo x >testdata/../d.pem").refused(t, http.StatusForbidden, "allow_secret_files")
	}, `policy: {allow_secret_files: ["testdata/*.pem"]}`)

	runOn(t, "wrappers", onLocal, func(t *testing.T, s *sandbox) {
		s.bash(t, "mytool run -p dev app git push").denied(t, "forbid_git_push")
	}, "policy: {wrappers: [{command: mytool run, value_flags: [-p], operands: 1}]}")

	runOn(t, "secret files", onLocal, func(t *testing.T, s *sandbox) {
		writeFile(t, s.path(".env"), "A=1\n")
		noError(t, os.Symlink(".env", s.path("link")))
		noError(t, os.Symlink("new.pem", s.path("dangling")))
		for _, name := range []string{".env", "link", "dangling", "keys/id_ed25519"} {
			s.file(t, "PUT", name, strings.NewReader("x")).denied(t, "forbid_secret_write")
		}
		for _, name := range []string{".env", "link"} {
			s.edit(t, "str_replace", name, input{"old_str": "1", "new_str": "2"}).denied(t, "forbid_secret_write")
			s.edit(t, "insert", name, input{"insert_line": 0, "new_str": "B=2"}).denied(t, "forbid_secret_write")
		}
		s.edit(t, "create", "new.pem", input{"file_text": "x"}).denied(t, "forbid_secret_write")
		s.put(t, ".env.example", "A=")
		equal(t, ".env", s.get(t, ".env"), "A=1\n")
		s.sh(t, "test ! -e new.pem && test ! -e keys")
	})

	runOn(t, "read-only", onLocal, func(t *testing.T, s *sandbox) {
		writeFile(t, s.path("notes"), "hello\n")
		equal(t, "the output", s.sh(t, "cat notes | grep -c hello"), "1\n")
		s.edit(t, "view", "notes", input{}).ok(t)
		s.bash(t, "echo x >notes").denied(t, "default_deny")
		s.bash(t, "git push").denied(t, "forbid_git_push")
		s.edit(t, "str_replace", "notes", input{"old_str": "hello"}).denied(t, "default_deny")
		s.file(t, "PUT", "notes", strings.NewReader("x")).denied(t, "default_deny")
		s.file(t, "DELETE", "notes", nil).denied(t, "default_deny")
		equal(t, "the file", s.get(t, "notes"), "hello\n")
	}, "policy: {locked: [read-only]}")
}
