package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const (
	askForPush = "policy: {ask: [forbid_git_push]}"
	// A test that retries does not wait for an answer, and one that answers a held call does not depend on time.
	barelyWait = "limits: {approval_wait: 10ms}"
	waitLong   = "limits: {approval_wait: 2m}"
)

// An askedFor is a request for approval, as the operator sees it.
type askedFor struct {
	ID, State, Client, Rule, Command string
	Updates                          []struct{ Repository, Ref, Old, New string }
}

func (g *gateway) askedFor(t testing.TB, query string) []askedFor {
	t.Helper()
	var list struct{ Approvals []askedFor }
	noError(t, json.Unmarshal(g.request(t, "operator", http.MethodGet, "/v1/approvals"+query, nil).ok(t).body, &list))
	return list.Approvals
}

// onlyPending returns the one request that is pending.
func (g *gateway) onlyPending(t testing.TB) askedFor {
	t.Helper()
	pending := g.askedFor(t, "?state=pending")
	if len(pending) != 1 {
		t.Fatalf("the pending requests are %+v, want one", pending)
	}
	return pending[0]
}

func (g *gateway) answerWith(t testing.TB, id, decision, reason string) {
	t.Helper()
	g.request(t, "operator", http.MethodPost, "/v1/approvals/"+id, input{"decision": decision, "reason": reason}.reader(t)).ok(t)
}

// heldAs checks that r is pending, and returns the id of its request.
func (r reply) heldAs(t testing.TB, rule string) string {
	t.Helper()
	var body struct{ Approval string }
	noError(t, json.Unmarshal(r.body, &body))
	if r.status != http.StatusForbidden || r.Code != "pending" || r.Rule != rule || r.ExitCode != 126 || body.Approval == "" {
		t.Fatalf("got %d %s, want it pending on %s", r.status, r.body, rule)
	}
	return body.Approval
}

func (s *sandbox) bashAs(t testing.TB, client, script string) reply {
	t.Helper()
	return s.gateway.request(t, client, http.MethodPost, s.toolRequest(t, "sandbox_bash", nil).URL.Path, input{"command": script}.reader(t))
}

// startAsking serves a local sandbox whose origin is on a forge, or else a directory. `make push TO=x` pushes to the branch x.
func startAsking(t testing.TB, withForge bool, limits string, settings ...string) (s *sandbox, w ways, branches func() string) {
	t.Helper()
	rig.Need(t, rig.Program("make", "make"))
	s = onLocal(t)
	s.settings = append(s.settings, settings...)
	c := setup{settings: []string{limits}, clients: []string{"{name: guest, sandboxes: [box]}"}}
	if withForge {
		forge := rig.NewForge(t)
		forge.Create(t, gatedApp)
		c.env = []string{"FORGE_TOKEN=" + forge.Token}
		c.settings = append(c.settings, fmt.Sprintf("forges: [{url: %q, ca_file: %q, token_env: FORGE_TOKEN, repositories: [acme/*], sandboxes: [box]}]", forge.URL, forge.CAFile))
		w, branches = serveWaysWith(t, s, c), func() string { return forge.Refs(t, gatedApp) }
		s.sh(t, "git clone -q "+forge.URL+"/acme/app.git .")
	} else {
		w, branches = serveWaysWith(t, s, c), func() string { return strings.ReplaceAll(s.remoteRefs(t), " ", "=") }
		s.seedRepository(t)
	}
	s.put(t, "Makefile", "push:\n\tgit push origin HEAD:refs/heads/$(TO)\n")
	s.sh(t, "git commit -q --allow-empty -m Work")
	return s, w, branches
}

func withAndWithoutForge(t *testing.T, test func(t *testing.T, withForge bool)) {
	t.Parallel()
	for name, withForge := range map[string]bool{"forge": true, "no forge": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, withForge)
		})
	}
}

func TestAPushAsksOnceAtEveryDoor(t *testing.T) {
	withAndWithoutForge(t, func(t *testing.T, withForge bool) {
		s, w, branches := startAsking(t, withForge, barelyWait, askForPush)
		g, count := s.gateway, 0
		for _, door := range s.doorClients(t, w) {
			for _, start := range []string{"git push origin HEAD:refs/heads/", "make push TO="} {
				count++
				branch := fmt.Sprint(door.name, count)
				push := doorCall{script: start + branch}
				first, second := door.run(t, push), door.run(t, push)
				asked := g.onlyPending(t)
				contains(t, "the first answer", first, asked.ID, "pending")
				contains(t, "the second answer", second, asked.ID)
				contains(t, "the command", asked.Command, "git push", branch)
				equal(t, "the client", asked.Client, "agent")
				equal(t, "whether there are updates", len(asked.Updates) == 1, withForge)
				lacks(t, "the remote", branches(), branch)

				g.answerWith(t, asked.ID, "approve", "")
				lacks(t, "the retry", door.run(t, push), "sandgate:")
				contains(t, "the remote", branches(), branch+"=Work")
				equal(t, "the requests", len(g.askedFor(t, "")), count)
				equal(t, "the used approvals", len(g.askedFor(t, "?state=used")), count)
			}
		}
		equal(t, "the exit code of ssh", finish(t, w.sshDoor.ssh(t, "git push origin HEAD:late")).code, 126)
		equal(t, "the exit code of docker", finish(t, w.dockerDoor.docker(t, nil, "git", "push", "origin", "HEAD:late")).code, 126)
		for _, asked := range g.askedFor(t, "?state=pending") {
			g.answerWith(t, asked.ID, "approve", "")
		}
		equal(t, "the exit code of docker", finish(t, w.dockerDoor.docker(t, nil, "git", "push", "origin", "HEAD:late")).code, 0)
	})
}

func TestAnApprovalIsGoodOnceForOneClientAndAct(t *testing.T) {
	withAndWithoutForge(t, func(t *testing.T, withForge bool) {
		s, _, branches := startAsking(t, withForge, barelyWait, askForPush)
		g := s.gateway
		const push, rule = "git push origin HEAD:topic", "forbid_git_push"
		s.bash(t, "git push origin HEAD:main").denied(t, "forbid_git_push_main")
		contains(t, "stderr", s.bash(t, "make push TO=main").Error, "denied by forbid_git_push_main")
		if withForge {
			contains(t, "stderr", s.bash(t, "git push origin HEAD:refs/notes/x").Error, "not a plain branch or tag")
		}
		equal(t, "the requests", len(g.askedFor(t, "")), 0)

		id := s.bash(t, push).heldAs(t, rule)
		g.stop(t, syscall.SIGTERM)
		g.launch(t)
		g.answerWith(t, id, "approve", "")
		s.bashAs(t, "guest", push).heldAs(t, rule)
		s.bash(t, push+"2").heldAs(t, rule)
		if withForge {
			s.sh(t, "git commit -q --allow-empty -m Other")
			s.bash(t, push).heldAs(t, rule)
			s.sh(t, "git reset -q --hard HEAD~")
		}
		lacks(t, "the remote", branches(), "topic")
		s.sh(t, push)
		used := false
		for line := range strings.Lines(g.recordText()) {
			used = used || strings.Contains(line, `"event":"result"`) && strings.Contains(line, `"exit_code":0`) && strings.Contains(line, id)
		}
		equal(t, "whether the call's result names the approval", used, true)

		s.sh(t, "git commit -q --allow-empty -m More")
		g.answerWith(t, s.bash(t, push).heldAs(t, rule), "deny", "not on a Friday")
		r := s.bash(t, push)
		r.denied(t, rule)
		contains(t, "the denial", r.Error, "not on a Friday")
		contains(t, "the remote", branches(), "topic=Work")
	})
}

func TestAHeldPushGoesOnWhenApproved(t *testing.T) {
	withAndWithoutForge(t, func(t *testing.T, withForge bool) {
		s, _, branches := startAsking(t, withForge, waitLong, askForPush)
		g := s.gateway
		// Another client's command is running, so the gate has to tell whose push it has.
		s.gateway.request(t, "guest", http.MethodPost, s.toolRequest(t, "sandbox_bash", nil).URL.Path, input{"command": "sleep 600", "background": true}.reader(t)).ok(t)
		req, ended := s.toolRequest(t, "sandbox_bash", input{"command": `git push origin "HEAD:$(echo one)" && make push TO=two && make push TO=three`}), make(chan reply, 1)
		go func() { ended <- send(req) }()
		for i, branch := range []string{"one", "two", "three"} {
			eventually(t, "a request", func() bool { return len(g.askedFor(t, "")) > i || len(ended) > 0 })
			asked := g.onlyPending(t)
			equal(t, "the client", asked.Client, "agent")
			contains(t, "the command", asked.Command, branch)
			g.answerWith(t, asked.ID, []string{"approve", "approve", "deny"}[i], "two are enough")
		}
		r := <-ended
		r.denied(t, "forbid_git_push")
		contains(t, "the denial", r.Error, "two are enough", "HEAD -> one")
		contains(t, "the remote", branches(), "one=Work", "two=Work")
		lacks(t, "the remote", branches(), "three")
	})
}

func TestAPushPastTheGateStillAsks(t *testing.T) {
	t.Parallel()
	s, _, _ := startAsking(t, true, barelyWait, askForPush)
	s.sh(t, `git clone -q --bare . .remote && git remote add other "$PWD/.remote" && git worktree add -q --detach linked`)
	// The configuration of a linked worktree is not read, so there it is git's transport that asks.
	for i, push := range []string{"git push other HEAD:refs/heads/a", "git push ./.remote HEAD:refs/heads/b", "git -C linked push other HEAD:refs/heads/c", "git -C linked push origin HEAD:refs/heads/d"} {
		s.gateway.answerWith(t, s.bash(t, push).heldAs(t, "forbid_git_push"), "approve", "")
		equal(t, "the pushed branches", strings.Count(s.remoteRefs(t), "\n"), 1+i)
		s.sh(t, push)
	}

	// A hook's push is not the one that was approved.
	s.put(t, "hook", "#!/bin/sh\ngit push --no-verify other HEAD:refs/heads/hooked\n")
	s.sh(t, "mkdir hooks && install hook hooks/pre-push")
	const push = "git -c core.hooksPath=hooks push other HEAD:refs/heads/e"
	s.gateway.answerWith(t, s.bash(t, push).heldAs(t, "forbid_git_push"), "approve", "")
	s.bash(t, push).heldAs(t, "forbid_git_push")
	contains(t, "the command", s.gateway.onlyPending(t).Command, "hooked")
}

func TestAPushAsksOnceWithNoSpawnCheck(t *testing.T) {
	t.Parallel()
	s, _, branches := startAsking(t, true, barelyWait, askForPush, spawnOff)
	for _, push := range []string{"git push origin HEAD:a", "make push TO=b", `git push "$(echo origin)" HEAD:c`} {
		s.gateway.answerWith(t, s.bash(t, push).heldAs(t, "forbid_git_push"), "approve", "")
		s.sh(t, push)
	}
	contains(t, "the forge", branches(), "a=Work", "b=Work", "c=Work")
}

func TestAScriptsApprovalIsNotForAnotherCommand(t *testing.T) {
	t.Parallel()
	s, _, branches := startAsking(t, true, barelyWait, askForPush, spawnOff)
	s.sh(t, "git clone -q --bare . .remote")
	job := input{"command": "git push ./.remote HEAD:refs/heads/a; touch pushed; sleep 600", "background": true}
	s.gateway.answerWith(t, s.call(t, "sandbox_bash", job).heldAs(t, "forbid_git_push"), "approve", "")
	s.call(t, "sandbox_bash", job).ok(t)
	s.sh(t, "until test -e pushed; do sleep 0.05; done")
	for _, client := range []string{"guest", "agent"} {
		contains(t, "the answer", string(s.bashAs(t, client, "make push TO=other").body), "is pending")
		lacks(t, "the forge", branches(), "other")
	}
}

func TestAnApprovedPushIsForOneForge(t *testing.T) {
	t.Parallel()
	s, one, another := onLocal(t), rig.NewForge(t), rig.NewForge(t)
	s.settings = append(s.settings, askForPush)
	c := setup{sandboxes: []*sandbox{s}, settings: []string{barelyWait, "forges:"}}
	for i, forge := range []*rig.Forge{one, another} {
		forge.Create(t, gatedApp)
		c.env = append(c.env, fmt.Sprintf("TOKEN_%d=%s", i, forge.Token))
		c.settings[1] += fmt.Sprintf("\n  - {url: %q, ca_file: %q, token_env: TOKEN_%d, repositories: [acme/*], sandboxes: [box]}", forge.URL, forge.CAFile, i)
	}
	g := serve(t, c)
	s.sh(t, "git clone -q "+one.URL+"/acme/app.git . && git remote add another "+another.URL+"/acme/app.git")
	id := s.bash(t, "git push origin HEAD:topic").heldAs(t, "forbid_git_push")
	asked := g.onlyPending(t)
	g.answerWith(t, id, "approve", "")
	s.bash(t, "git push another HEAD:topic").heldAs(t, "forbid_git_push")
	lacks(t, "the other forge", another.Refs(t, gatedApp), "topic")
	s.sh(t, "git push origin HEAD:topic")
	contains(t, "what the operator read", asked.Command, one.URL)
}

func TestAnActUnderTwoAskedRulesNeedsBoth(t *testing.T) {
	withAndWithoutForge(t, func(t *testing.T, withForge bool) {
		s, _, branches := startAsking(t, withForge, barelyWait, "policy: {ask: [forbid_git_push, forbid_git_push_tag]}")
		const push = "git push origin refs/tags/v1"
		s.sh(t, "git tag v1")
		s.gateway.answerWith(t, s.bash(t, push).heldAs(t, "forbid_git_push"), "approve", "")
		s.gateway.answerWith(t, s.bash(t, push).heldAs(t, "forbid_git_push_tag"), "approve", "")
		s.sh(t, push)
		contains(t, "the remote", branches(), "v1")
		equal(t, "the requests", len(s.gateway.askedFor(t, "")), 2)
	})
}

func TestAFileApprovalIsForThatContent(t *testing.T) {
	t.Parallel()
	const rule = "forbid_secret_write"
	s := onLocal(t)
	s.settings = append(s.settings, "policy: {ask: ["+rule+"]}")
	g := serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{barelyWait}})
	list, err := s.mcpOverHTTP(t).ListTools(t.Context(), nil)
	noError(t, err)
	contains(t, "the description", list.Tools[0].Description, "need an operator's approval, which the call asks for and waits for: writing .env")
	for _, write := range []func(text string) reply{
		func(text string) reply { return s.file(t, http.MethodPut, ".env", strings.NewReader(text)) },
		func(text string) reply { return s.edit(t, "insert", ".env", input{"insert_line": 0, "new_str": text}) },
		func(text string) reply {
			return s.call(t, "sandbox_bash", input{"command": "cat >>.env", "stdin": text})
		},
	} {
		g.answerWith(t, write("A=1\n").heldAs(t, rule), "approve", "")
		write("A=2\n").heldAs(t, rule)
		write("A=1\n").ok(t)
		write("A=1\n").heldAs(t, rule)
	}
	written, err := os.ReadFile(s.path(".env"))
	noError(t, err)
	equal(t, "the file", string(written), "A=1\nA=1\nA=1\n")
}

func TestAnAPIRequestAsksOnce(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("gh", "gh"))
	api, s := newStandIn(t), onLocal(t)
	rule := writeFile(t, filepath.Join(t.TempDir(), "own.cedar"), `@id("own") forbid (principal, action == Action::"forge:request", resource) when { context.writes };`)
	s.settings = append(s.settings, fmt.Sprintf("policy: {locked: [merge-locked, %q], ask: [own]}", rule))
	g := serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"STAND_IN_TOKEN=" + standInToken}, settings: []string{barelyWait, fmt.Sprintf(
		"forges: [{url: %q, api_url: %q, token_env: STAND_IN_TOKEN, repositories: [acme/app], sandboxes: [box]}]", api.URL, api.URL+"/api/v3")}})
	const comment = "gh api repos/acme/app/issues/2/comments -f body=Text"
	s.put(t, "comment.sh", comment)
	s.put(t, "hook.sh", "gh api repos/acme/app/hooks -f name=web")
	contains(t, "stderr", s.bash(t, "sh hook.sh").Error, "denied by forge_api_write")
	for _, script := range []string{comment, "sh comment.sh"} {
		g.answerWith(t, s.bash(t, script).heldAs(t, "own"), "approve", "")
		equal(t, "what was written", api.written(), "")
		s.sh(t, script)
		equal(t, "what was written", api.written(), "POST /repos/acme/app/issues/2/comments")
	}
	equal(t, "the requests", len(g.askedFor(t, "")), 2)
}

func TestLogOnlyAsksNobody(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "policy: {ask: [forbid_git_push], mode: log_only}")
	s.seedRepository(t)
	s.sh(t, "git push origin HEAD:topic")
	equal(t, "the requests", len(s.gateway.askedFor(t, "")), 0)
}

func TestAPushWithLargeFilesAsksOnce(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("git-lfs", "git-lfs"))
	gitea := rig.SharedGitea(t)
	owner := gitea.NewAccount(t, "owner")
	repository := owner.NewRepository(t, "app")
	s := onLocal(t)
	s.settings = append(s.settings, askForPush)
	g := serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"FORGE_TOKEN=" + owner.Token}, settings: []string{barelyWait, fmt.Sprintf(
		"forges: [{url: %q, token_env: FORGE_TOKEN, repositories: [%q], sandboxes: [box]}]", gitea.URL, repository)}})
	s.sh(t, "set -e; git clone -q "+gitea.URL+"/"+repository+`.git .; git lfs install --local; git lfs track '*.bin'
		echo large >large.bin; git add -A; git commit -q -m Large`)
	const push = "git push origin HEAD:topic"
	g.answerWith(t, s.bash(t, push).heldAs(t, "forbid_git_push"), "approve", "")
	s.sh(t, push)
	equal(t, "the requests", len(g.askedFor(t, "")), 1)
	_, stored := owner.Try(t, "GET /repos/"+repository+"/media/large.bin?ref=topic", "")
	equal(t, "what Gitea has", stored, "large\n")
}
