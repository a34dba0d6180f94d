package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const (
	underPullRequest = "policy: {locked: [pull-request], unlocked: [pull-request]}"
	foreignRule      = "forbid_git_push_foreign"
)

// owned returns "NAME=SUBJECT" for each branch that the sandbox owns, with the subject of the commit that it last pushed.
func (g gated) owned(t testing.TB) string {
	t.Helper()
	var list struct{ Branches []struct{ Name, Head string } }
	noError(t, json.Unmarshal(g.gateway.request(t, "agent", "GET", g.route("branches"), nil).body, &list))
	var words []string
	for _, b := range list.Branches {
		if b.Head != "" {
			b.Name += "=" + g.forge.Git(t, gatedApp, "log", "-1", "--format=%s", b.Head)
		}
		words = append(words, b.Name)
	}
	return strings.Join(words, " ")
}

// commitOnForge sets a branch to a new commit on top of parent, as someone else would.
func (g gated) commitOnForge(t testing.TB, branch, parent, subject string) {
	t.Helper()
	g.forge.Git(t, gatedApp, "update-ref", "refs/heads/"+branch, g.forge.Git(t, gatedApp, "commit-tree", "-m", subject, "-p", parent, parent+"^{tree}"))
}

// forgeHook makes the forge run script at one step of each push, such as pre-receive.
func (g gated) forgeHook(t testing.TB, step, script string) (remove func()) {
	t.Helper()
	path := filepath.Join(g.forge.Dir(gatedApp), "hooks", step)
	noError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	noError(t, os.Chmod(writeFile(t, path, "#!/bin/sh\n"+script+"\n"), 0o700))
	return func() { noError(t, os.Remove(path)) }
}

func TestPullRequestPolicyAllowsEverydayGit(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{"spawn check": {underPullRequest}, "no spawn check": {underPullRequest, spawnOff}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGated(t, onLocal(t), settings...)
			g.commitOnForge(t, "main", "main", "Third")
			g.sh(t, `set -e; cd app
				git switch -q -c topic; git push -q -u origin HEAD
				git fetch -q; git merge -q --no-edit origin/main; git push -q
				git pull -q; git rebase -q origin/main; git commit -q --allow-empty -m Again; git push -q --force-with-lease
				git push -q origin HEAD:spare; git push -q origin --delete spare`)
			equal(t, "the branches", g.owned(t), "topic=Again")

			g.rejects(t, "git switch -q main; git push -f", "forbid_git_push_main")
			g.sh(t, "cd app && git switch -q topic && git tag v1 && git init -q --bare ../elsewhere && git remote add elsewhere ../elsewhere")
			g.rejects(t, "git push origin v1", "forbid_git_push_tag")
			for script, rule := range map[string]string{
				"git push elsewhere HEAD": "forbid_git_push_bare", "git push -f elsewhere topic": foreignRule, "gh pr merge --auto": "forbid_gh_pr_merge",
				"git remote set-url --push origin ../elsewhere && git push": "forbid_git_push_bare",
			} {
				contains(t, script, string(g.bash(t, "cd app && "+script).body), "denied by "+rule)
			}
			equal(t, "the other remote's refs", g.sh(t, "git -C elsewhere for-each-ref"), "")
			equal(t, "the forge", g.forge.Refs(t, gatedApp), "main=Third topic=Again")
		})
	}
}

func TestOwnershipFollowsTheForge(t *testing.T) {
	t.Parallel()
	g := startGated(t, onLocal(t), underPullRequest)
	g.forge.Git(t, gatedApp, "branch", "theirs", "main")
	for _, script := range []string{"git push origin HEAD:theirs", "git push origin :theirs", "git push origin HEAD:new HEAD:theirs"} {
		g.rejects(t, script, foreignRule)
	}

	// The forge accepts one half of a push.
	remove := g.forgeHook(t, "update", `test "$1" != refs/heads/declined`)
	contains(t, "stderr", g.unseen(t, "git push origin HEAD:declined HEAD:reviewed HEAD:replaced HEAD:deleted").Error, "hook declined")
	remove()
	equal(t, "the branches", g.owned(t), "deleted=Work replaced=Work reviewed=Work")
	g.forge.Git(t, gatedApp, "branch", "declined", "reviewed")
	g.rejects(t, "git push origin :declined", foreignRule)

	g.commitOnForge(t, "reviewed", "reviewed", "Suggestion")
	g.commitOnForge(t, "replaced", "main", "Other")
	g.forge.Git(t, gatedApp, "branch", "-D", "deleted")
	g.sh(t, "cd app && git pull -q origin reviewed && git commit -q --allow-empty -m Answer && git push -q origin HEAD:reviewed")
	g.rejects(t, "git push -f origin HEAD:replaced", foreignRule)
	equal(t, "the branches", g.owned(t), "reviewed=Answer")

	// The branch is merged, and someone starts another of the same name.
	g.forge.Git(t, gatedApp, "update-ref", "refs/heads/main", "reviewed")
	g.commitOnForge(t, "reviewed", "main", "Next")
	g.rejects(t, "git push -f origin HEAD:reviewed", foreignRule)
	equal(t, "the branches", g.owned(t), "")
}

func TestOperatorHandsOverABranch(t *testing.T) {
	t.Parallel()
	g := startGated(t, onLocal(t), underPullRequest)
	g.forge.Git(t, gatedApp, "branch", "theirs", "main")
	branch := func(args ...string) outcome { return finish(t, g.gateway.command(t, "branch", args...)) }
	contains(t, "stderr", branch("grant", g.name, gatedApp, "main").stderr, "protected")
	contains(t, "stderr", branch("grant", g.name, gatedApp, "thiers").stderr, `no branch "thiers"`)
	contains(t, "stderr", branch("grant", g.name, "other/app", "theirs").stderr, "repositories")
	g.gateway.request(t, "agent", "PUT", g.route("branches?repository=acme/app&name=theirs"), nil).refused(t, http.StatusForbidden, "operator")

	contains(t, "the verdict", g.gateway.cli(t, "check", "-c", "git push -u origin HEAD && gh pr merge"), "ALLOW")
	equal(t, "the outcome", branch("grant", g.name, gatedApp, "theirs"), outcome{stdout: "box owns theirs in acme/app\n"})
	contains(t, "the list", branch("list", g.name).stdout, "theirs", "operator")
	g.gateway.stop(t, syscall.SIGTERM)
	g.gateway.launch(t)
	g.sh(t, "git -C app push -q origin HEAD:theirs")
	equal(t, "the branches", g.owned(t), "theirs=Work")

	equal(t, "the exit code", branch("revoke", g.name, "ACME/app", "theirs").code, 0)
	g.rejects(t, "git push origin :theirs", foreignRule)
	contains(t, "stderr", branch("revoke", g.name, gatedApp, "theirs").stderr, "owns no branch")
	g.gateway.hasRecorded(t, recordLine{Event: "branch", Op: "grant", Client: "operator", Sandbox: g.name})
	g.gateway.hasRecorded(t, recordLine{Event: "branch", Op: "revoke", Client: "operator", Sandbox: g.name})
}

func TestOwnershipSurvivesACrashDuringAPush(t *testing.T) {
	t.Parallel()
	g := startGated(t, onLocal(t), underPullRequest)
	// The forge holds each push at a step, while the gateway is killed. A pre-receive hook then declines it.
	for _, c := range []struct{ step, branch string }{{"post-receive", "landed"}, {"pre-receive", "lost"}} {
		dir := t.TempDir()
		remove := g.forgeHook(t, c.step, "cd "+dir+"; touch held; while test -e held; do sleep 0.05; done; exit 1")
		request, ended := g.toolRequest(t, "sandbox_bash", input{"command": "git -C app push origin HEAD:" + c.branch}), make(chan reply)
		go func() { ended <- send(request) }()
		eventually(t, "the forge holds the push", func() bool {
			_, err := os.Stat(filepath.Join(dir, "held"))
			return err == nil
		})
		g.gateway.stop(t, syscall.SIGKILL)
		<-ended
		noError(t, os.Remove(filepath.Join(dir, "held")))
		remove()
		g.gateway.launch(t)
	}
	g.commitOnForge(t, "lost", "main", "Other")
	contains(t, "stderr", g.bash(t, "git -C app push origin HEAD:landed").Error, "up-to-date")
	equal(t, "the branches", g.owned(t), "landed=Work")
	g.rejects(t, "git push -f origin HEAD:lost", foreignRule)
}
