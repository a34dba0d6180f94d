package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// saveAs takes a checkpoint for a client, and returns its id.
func (s *sandbox) saveAs(t testing.TB, client, reason string) string {
	t.Helper()
	r := s.gateway.request(t, client, "POST", s.route("checkpoints"), input{"reason": reason}.reader(t))
	var taken struct{ ID string }
	if r.status != http.StatusCreated || json.Unmarshal(r.body, &taken) != nil {
		t.Fatalf("take a checkpoint: %d %s", r.status, r.body)
	}
	return taken.ID
}

func (s *sandbox) restoreAs(t testing.TB, client, id string) reply {
	return s.gateway.request(t, client, "POST", s.route("checkpoints/"+id+"/restore"), nil)
}

// writeEnv makes a .env as a program would, where no rule sees it.
func (s *sandbox) writeEnv(t testing.TB, text string) {
	t.Helper()
	noError(t, os.WriteFile(s.path(".env"), []byte(text), 0o600))
}

func TestUndoBringsBackWorkAndCanBeUndone(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "env: [KEY=incriminating]", "secret_env: [KEY]")
	g := s.gateway
	checkpoint := func(args ...string) string { return g.cli(t, "checkpoint", args...) }
	contains(t, "an undo with no checkpoint", finish(t, g.command(t, "undo", s.name)).stderr, "no checkpoint")

	s.writeEnv(t, "PASSWORD=hunter22\n")
	s.sh(t, `git init -q . && git config user.name a && git config user.email a@example.com
		printf '.env\nnode_modules/\n' > .gitignore && echo one > a && git add . && git commit -qm first
		echo staged > a && git add a && echo "unsaved $KEY" > a && echo new > b && mkdir node_modules && echo x > node_modules/x`)
	const look = "git status -s; git log --format=%s; git show :a; cat a; cat b .env 2>/dev/null; true"
	want := s.sh(t, look)
	contains(t, "create", checkpoint("create", s.name, "--reason", "by hand \x1b[2J"), "node_modules/")
	contains(t, "the list", checkpoint("list"), `by hand \x1b[2J`, "operator")
	contains(t, "an empty diff", checkpoint("diff", s.name), "nothing has changed")

	s.sh(t, `printf 'wrecked\033[2J\n' > a && git commit -qam second && rm b && echo y > node_modules/y`)
	s.writeEnv(t, "PASSWORD=hunter33\n")
	wrecked, diff := s.sh(t, look), checkpoint("diff", s.name)
	contains(t, "the diff", diff, "deleted   b", "modified  .env", "-unsaved ***", `+wrecked\x1b[2J`)
	for _, hidden := range []string{"hunter", "incriminating", "node_modules", "\x1b"} {
		lacks(t, "the diff", diff, hidden)
	}

	s.restoreAs(t, "agent", "latest").ok(t)
	equal(t, "the restored workspace", s.sh(t, look), want)
	equal(t, "what was left out", s.sh(t, "ls node_modules"), "x\ny\n")
	g.hasRecorded(t, recordLine{Event: "call", Op: "restore", Client: "agent", Verdict: "allow"})
	g.hasRecorded(t, recordLine{Event: "checkpoint", Op: "take", Client: "operator"})

	contains(t, "the second undo", g.cli(t, "undo", s.name), "modified  a", "deleted   b", "To take this back")
	equal(t, "the workspace after it", s.sh(t, look), wrecked)

	s.restoreAs(t, "agent", "none").refused(t, http.StatusNotFound, "none")
	g.request(t, "agent", "POST", s.route("checkpoints/latest/restore"), input{"dry_run": true}.reader(t)).refused(t, http.StatusBadRequest, "dry_run")
	g.request(t, "agent", "POST", s.route("checkpoints"), input{"reason": strings.Repeat("x", 2000)}.reader(t)).refused(t, http.StatusBadRequest, "reason")
	equal(t, "the exit code for an empty id", finish(t, g.command(t, "undo", s.name, "")).code, 2)
}

func TestRestoreAndDiffKeepToTheRules(t *testing.T) {
	t.Parallel()
	rules := writeFile(t, filepath.Join(rig.Dir(t), "own.cedar"), `
		@id("keep_frozen") forbid (principal, action in [Action::"file:write", Action::"file:delete"], resource) when { context.name == "frozen" };
		@id("no_secrets") forbid (principal, action == Action::"file:write", resource) when { context.secret };
		@id("no_reading") forbid (principal, action == Action::"file:read", resource) when { context.name == "private" };`)
	s := start(t, onLocal(t), "policy: {locked: [merge-locked, "+rules+"], unlocked: [read-only]}")
	write := func(name, text string) { writeFile(t, s.path(name), text) }
	write("a", "old")
	write("private", "old words\n")
	s.writeEnv(t, "old")
	id := s.saveAs(t, "agent", "")
	write("a", "new")
	write("private", "new words\n")
	refusedBy := func(rule string) {
		t.Helper()
		s.restoreAs(t, "agent", id).denied(t, rule)
		equal(t, "a file after a refusal by "+rule, s.get(t, "a"), "new")
	}

	diff := s.gateway.cli(t, "checkpoint", "diff", s.name, id)
	contains(t, "the diff", diff, "modified  private", "+new")
	lacks(t, "the diff", diff, "words")

	write("frozen", "")
	refusedBy("keep_frozen")
	noError(t, os.Remove(s.path("frozen")))
	s.writeEnv(t, "new")
	refusedBy("no_secrets")
	s.writeEnv(t, "old")
	s.gateway.cli(t, "unlock", s.name)
	refusedBy("default_deny")
	equal(t, "the checkpoints after the refusals", strings.Count(s.gateway.cli(t, "checkpoint", "list", s.name), "\n"), 2)
	s.gateway.cli(t, "lock", s.name)
	s.restoreAs(t, "agent", id).ok(t)
	equal(t, "the restored file", s.get(t, "a"), "old")
}

func TestSandboxStartsFromACheckpoint(t *testing.T) {
	t.Parallel()
	c := onDemand(t, rig.Busybox)
	c.clients = append(c.clients, "{name: reviewer, sandboxes: [base]}", "{name: stranger, templates: [small]}")
	g := serve(t, c)
	create := func(client string, in input) reply {
		return g.request(t, client, "POST", "/v1/sandboxes", in.reader(t))
	}
	equal(t, "create", g.manage(t, "create", "base", "--template", "small").code, 0)
	base := &sandbox{name: "base", dir: "/workspace", gateway: g}
	base.sh(t, "mkdir d && echo prepared > d/a && chmod 750 d/a && ln -s d/a link")
	id := base.saveAs(t, "agent", "prepared")
	base.sh(t, "echo later > d/a")

	equal(t, "create from it", create("agent", input{"name": "shard", "from": "base@" + id}).status, http.StatusCreated)
	shard := &sandbox{name: "shard", dir: "/workspace", gateway: g}
	equal(t, "the new workspace", shard.sh(t, "cat link; stat -c %a d/a"), "prepared\n750\n")
	equal(t, "the source", base.sh(t, "cat link"), "later\n")

	create("agent", input{"name": "x", "from": "base"}).refused(t, http.StatusBadRequest, "SANDBOX@ID")
	create("agent", input{"name": "x", "from": "base@none"}).refused(t, http.StatusNotFound, "none")
	create("stranger", input{"name": "x", "template": "small", "from": "base@" + id}).refused(t, http.StatusNotFound, "base")
	base.restoreAs(t, "stranger", id).refused(t, http.StatusNotFound, "base")
	base.restoreAs(t, "reviewer", id).refused(t, http.StatusForbidden, "created")
	lacks(t, "the sandboxes", g.listed(t, "operator"), "x")

	equal(t, "rm", g.manage(t, "rm", "base").code, 0)
	if _, err := os.Stat(g.state("checkpoints/base")); !os.IsNotExist(err) {
		t.Errorf("the checkpoints of a removed sandbox: %v", err)
	}
}

func TestNewSandboxGetsNoFileThatMayNotBeRead(t *testing.T) {
	t.Parallel()
	rules := writeFile(t, filepath.Join(rig.Dir(t), "own.cedar"),
		`@id("no_reading") forbid (principal, action == Action::"file:read", resource) when { context.name == "private" && context.sandbox == "base" };`)
	g := serve(t, onDemand(t, rig.Busybox, "policy: {locked: [merge-locked, "+rules+"]}"))
	equal(t, "create", g.manage(t, "create", "base", "--template", "small").code, 0)
	base := &sandbox{name: "base", dir: "/workspace", gateway: g}
	base.put(t, "private", "words")
	base.saveAs(t, "agent", "")
	refused := g.manage(t, "create", "copy", "--from", "base@latest")
	equal(t, "the exit code", refused.code, 1)
	contains(t, "the error", refused.stderr, "no_reading")
	lacks(t, "the sandboxes", g.listed(t, "operator"), "copy")
}

func TestRestoreOfGitDirectories(t *testing.T) {
	t.Parallel()
	s := start(t, inContainer(t, rig.Tools), "editor_writable: [/srv]")
	empty := s.saveAs(t, "agent", "")
	s.sh(t, "git init -q .")
	s.restoreAs(t, "agent", empty).denied(t, "forbid_destructive_remove")
	s.restoreAs(t, "operator", empty).ok(t)
	s.sh(t, "test ! -e .git")

	s.sh(t, "mkdir -p /opt /srv && git init -q --separate-git-dir /opt/repository . && git -c user.name=a -c user.email=a@example.com commit -qm first --allow-empty && echo old > a")
	id := s.saveAs(t, "agent", "")
	const look = "git tag; cat a"
	s.sh(t, "git tag extra && echo new > a")
	s.restoreAs(t, "agent", id).refused(t, http.StatusForbidden, "/opt/repository", "writable")
	equal(t, "the workspace after a refusal", s.sh(t, look), "extra\nnew\n")
	s.restoreAs(t, "operator", id).ok(t)
	equal(t, "the restored workspace", s.sh(t, look), "old\n")

	s.gateway.reload(t, "editor_writable:", "writable:")
	s.restoreAs(t, "operator", "latest").refused(t, http.StatusForbidden, "/opt/repository", "writable")
	equal(t, "the workspace after the operator's refusal", s.sh(t, look), "old\n")
}

func TestRestoreWaitsForApproval(t *testing.T) {
	t.Parallel()
	rules := writeFile(t, filepath.Join(rig.Dir(t), "own.cedar"),
		`@id("keep_frozen") forbid (principal, action == Action::"file:write", resource) when { context.name like "frozen*" };`)
	s := start(t, onLocal(t), "policy: {locked: [merge-locked, "+rules+"], ask: [keep_frozen]}")
	write := func(text string) {
		writeFile(t, s.path("frozen1"), text)
		writeFile(t, s.path("frozen2"), text)
	}
	write("old")
	id := s.saveAs(t, "agent", "")
	write("new")
	restored := make(chan reply, 1)
	request := s.gateway.newRequest(t, "agent", "POST", s.route("checkpoints/latest/restore"), nil)
	go func() { restored <- send(request) }()
	var pending struct {
		Approvals []struct{ ID, Command string }
	}
	eventually(t, "the restore asks", func() bool {
		noError(t, json.Unmarshal(s.gateway.request(t, "operator", "GET", "/v1/approvals?state=pending", nil).ok(t).body, &pending))
		return len(pending.Approvals) == 1
	})
	contains(t, "the request", pending.Approvals[0].Command, "restore all of checkpoint "+id, "frozen1")
	equal(t, "a file meanwhile", s.get(t, "frozen1"), "new")
	s.gateway.cli(t, "approve", pending.Approvals[0].ID)
	(<-restored).ok(t)
	equal(t, "the files", s.sh(t, "cat frozen1 frozen2"), "oldold")
}
