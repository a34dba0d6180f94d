package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// A githubSandbox has pushed the branch fix/parser of acme/app, whose pull request is ready to merge.
type githubSandbox struct {
	*sandbox
	github  *githubStandIn
	keyFile string
	// currentGH is a current gh. The one on the PATH is Debian's.
	currentGH string
	head      string
}

// serveGitHub starts a gateway that is a GitHub App, or else has a personal token.
func serveGitHub(t *testing.T, asApp bool, merge string) *githubSandbox {
	rig.Need(t, rig.Program("gh", "gh"))
	g := &githubSandbox{sandbox: onLocal(t), github: newGitHubStandIn(t), currentGH: rig.Tool(t, "gh")}
	var err error
	g.currentGH, err = filepath.EvalSymlinks(g.currentGH)
	noError(t, err)
	shared := rig.Dir(t)
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(g.github.appKey)})
	g.keyFile = writeFile(t, shared+"/app.pem", "\ufeff"+strings.ReplaceAll(string(key), "\n", "\r\n"))
	g.settings = []string{fmt.Sprintf("local: {readable: [%q, %q]}", g.currentGH, shared), "policy: {locked: [pull-request]}"}
	token := "token_env: FORGE_TOKEN"
	if asApp {
		token = fmt.Sprintf("app: {id: 12, installation_id: 34, key_file: %q}", g.keyFile)
	}
	serve(t, setup{sandboxes: []*sandbox{g.sandbox}, env: []string{"FORGE_TOKEN=" + g.github.Token}, settings: []string{
		"limits: {approval_wait: 10ms}",
		fmt.Sprintf("forges: [{url: %q, ca_file: %q, %s, repositories: [acme/app], sandboxes: [box], merge: {checks: [test, lint], %s}}]", g.github.URL, g.github.CAFile, token, merge),
	}})
	g.sh(t, "git clone -q "+g.github.URL+"/acme/app.git")
	g.push(t)
	return g
}

func (g *githubSandbox) push(t *testing.T) {
	g.head = strings.TrimSpace(g.sh(t, "cd app && git switch -q -C fix/parser && git commit -q --allow-empty -m Work && git push -q -u origin fix/parser && git rev-parse HEAD"))
	g.reset(func(*githubState) {})
}

func (g *githubSandbox) review(id int, login, state string) jsonObject {
	return jsonObject{"id": id, "user": jsonObject{"login": login}, "state": state, "commit_id": g.head, "submitted_at": time.Now().Add(time.Duration(id) * time.Second)}
}

func (g *githubSandbox) checkRun(id int, name, conclusion string) jsonObject {
	return jsonObject{"id": id, "name": name, "head_sha": g.head, "status": "completed", "conclusion": conclusion}
}

// reset makes the pull request ready, with all that counts on a second page, and then applies change.
func (g *githubSandbox) reset(change func(*githubState)) {
	g.github.change(func(s *githubState) {
		*s = githubState{
			branch: "fix/parser", base: "main", head: g.head, mergeableState: "clean", permissions: s.permissions,
			statuses:  []jsonObject{{"id": 9, "context": "other", "state": "error"}, {"id": 8, "context": "other", "state": "pending"}, {"id": 2, "context": "lint", "state": "success"}, {"id": 1, "context": "lint", "state": "failure"}},
			checkRuns: []jsonObject{g.checkRun(1, "test", "failure"), g.checkRun(2, "other", "skipped"), g.checkRun(3, "test", "success")},
			reviews:   []jsonObject{g.review(1, "maintainer", "CHANGES_REQUESTED"), g.review(2, "passerby", "CHANGES_REQUESTED"), g.review(3, "Maintainer", "APPROVED"), g.review(4, "maintainer", "COMMENTED")},
			comments:  []jsonObject{{"pull_request_review_id": 1, "path": "parser.go", "line": 7, "body": "Check the length first."}},
			files:     []jsonObject{{"filename": "a"}, {"filename": "b"}, {"filename": "parser.go"}},
			timeline:  []jsonObject{{"event": "closed", "created_at": time.Now()}, {"event": "reopened", "created_at": time.Now()}, {"event": "base_ref_changed", "created_at": time.Now().Add(-time.Hour)}},
		}
		change(s)
	})
}

func (g *githubSandbox) run(t *testing.T, command string) reply {
	t.Helper()
	return g.bash(t, "cd app && "+command+" 2>&1")
}

func (g *githubSandbox) refuses(t *testing.T, command string, says ...string) {
	t.Helper()
	r := g.run(t, command)
	if r.status == http.StatusOK && r.ExitCode == 0 {
		t.Errorf("%s succeeded: %s", command, r.body)
	}
	contains(t, command, string(r.body), says...)
	equal(t, "what "+command+" wrote", g.github.written(), "")
}

func (g *githubSandbox) merges(t *testing.T, command, method string) string {
	t.Helper()
	r := g.run(t, command)
	if r.status != http.StatusOK || r.ExitCode != 0 {
		t.Errorf("%s failed: %s", command, r.body)
	}
	equal(t, "what "+command+" wrote", g.github.written(), "map[merge_method:"+method+" sha:"+g.head+"]")
	g.reset(func(*githubState) {})
	return r.Output
}

const restMerge = "gh api -X PUT repos/acme/app/pulls/1/merge"

func TestGitHubMergesOnlyOnGreen(t *testing.T) {
	t.Parallel()
	g := serveGitHub(t, true, `reviewers: [maintainer, author, "gate[bot]"]`)
	other := strings.Repeat("b", 40)
	type state = githubState
	approvedBy := func(login string) func(*state) {
		return func(s *state) { s.reviews = []jsonObject{g.review(1, login, "APPROVED")} }
	}
	cases := map[string]func(*state){
		"but this sandbox last pushed":         func(s *state) { s.head = other },
		"answered 409":                         func(s *state) { s.beforeMerge = func(s *state) { s.head = other } },
		"has not pushed the branch":            func(s *state) { s.branch = "theirs" },
		"from a fork":                          func(s *state) { s.fork = true },
		"it is of another commit":              func(s *state) { s.reviews[2]["commit_id"] = other },
		"it is older than the last push":       func(s *state) { s.reviews = s.reviews[2:3]; s.reviews[0]["submitted_at"] = time.Now().Add(-time.Hour) },
		"was dismissed":                        func(s *state) { s.reviews[2]["state"] = "DISMISSED" },
		"maintainer asks for changes":          func(s *state) { s.reviews[0]["submitted_at"] = time.Now().Add(time.Hour) },
		"passerby is not a listed reviewer":    approvedBy("passerby"),
		"the gateway's own account":            approvedBy("gate[bot]"),
		"the pull request's author":            approvedBy("author"),
		"lint has not reported":                func(s *state) { s.statuses, s.checkRuns = nil, nil },
		"test has not reported":                func(s *state) { s.checkRuns[0]["head_sha"], s.checkRuns[2]["head_sha"] = other, other },
		"test has not finished":                func(s *state) { s.checkRuns[2]["status"], s.checkRuns[2]["conclusion"] = "queued", nil },
		"lint ended as":                        func(s *state) { s.statuses[2]["state"] = "error" },
		"neutral":                              func(s *state) { s.checkRuns[2]["conclusion"] = "neutral" },
		"skipped":                              func(s *state) { s.checkRuns[2]["conclusion"] = "skipped" },
		"timed_out":                            func(s *state) { s.checkRuns = append(s.checkRuns, g.checkRun(4, "lint", "timed_out")) },
		"test ended as":                        func(s *state) { s.checkRuns[2]["app"] = jsonObject{"id": 5, "owner": jsonObject{"login": "acme"}} },
		"cannot read check runs":               func(s *state) { s.failing, s.failure = "/check-runs", http.StatusForbidden },
		"the base was changed after it":        func(s *state) { s.timeline[2]["created_at"] = time.Now().Add(time.Hour) },
		"at most 3000 changed files":           func(s *state) { s.changedFiles = 3001 },
		"conflicts with the base":              func(s *state) { s.mergeableState = "dirty" },
		"never bypasses":                       func(s *state) { s.mergeableState = "blocked" },
		"requires the branch to be up to date": func(s *state) { s.mergeableState = "behind" },
		"merge_protected_path":                 func(s *state) { s.files[2]["previous_filename"] = ".github/workflows/ci.yml" },
		"GitHub App's account":                 func(s *state) { s.failing, s.failure = "/v3/app", http.StatusBadGateway },
	}
	for step := range strings.FieldsSeq("/pulls/1 /statuses /check-runs /reviews /comments /timeline /files /merge") {
		cases[step+": Resource not accessible by [token]"] = func(s *state) { s.failing, s.failure = step, http.StatusBadGateway }
	}
	for says, change := range cases {
		g.reset(change)
		g.refuses(t, restMerge, says)
	}
	g.reset(func(*state) {})
	contains(t, "the URL", g.run(t, "sandgate-pr create --title Mend --draft").ok(t).Output, "/acme/app/pull/1")
	equal(t, "the request", g.github.written(), "map[base:main body: draft:true head:fix/parser title:Mend]")
	contains(t, "the status", g.run(t, "sandgate-pr status").ok(t).Output, "parser.go:7", "Check the length first.")
	g.merges(t, "sandgate-pr merge", "merge")

	var tokens []string
	g.github.change(func(*state) { tokens = slices.Clone(g.github.appTokens) })
	if len(tokens) != 1 {
		t.Fatalf("the gateway got %d tokens, want one", len(tokens))
	}
	g.sh(t, "echo "+tokens[0])
	lacks(t, "the log and the record", g.gateway.log()+g.gateway.recordText(), tokens[0])
	lacks(t, "the key file in the sandbox", g.bash(t, "cat "+g.keyFile).Output, "PRIVATE KEY")

	g.gateway.stop(t, syscall.SIGKILL)
	g.gateway.launch(t)
	contains(t, "the answer", g.merges(t, restMerge, "merge"), `"merged":true`, g.head)
	contains(t, "the record", g.gateway.recordText(), `"checks":["test","lint"],"reviewers":["Maintainer"]`)
}

func TestEveryGitHubMergeReachesTheCheck(t *testing.T) {
	t.Parallel()
	g := serveGitHub(t, false, "reviewers: [maintainer], method: squash")
	const merge = `mergePullRequest(input: {pullRequestId: "PR_1"})`
	mutation := func(fields string) string { return "gh api graphql -f query='mutation { " + fields + " }'" }
	aliased := mutation("addComment: " + merge + " { pr: pullRequest { merged mergeCommit { oid } } }")
	for _, command := range []string{restMerge, aliased, "gh pr merge 1 --squash", g.currentGH + " pr merge --squash"} {
		g.reset(func(s *githubState) { s.reviews = nil })
		g.refuses(t, command, "denied by merge_gates_open", "0 of the 1 approvals")
	}
	g.reset(func(*githubState) {})
	equal(t, "the answer", g.merges(t, aliased, "squash"), `{"data":{"addComment":{"pr":{"mergeCommit":{"oid":"`+g.head+`"},"merged":true}}}}`+"\n")
	for _, command := range []string{
		mutation("a: " + merge + " { clientMutationId } b: " + merge + " { clientMutationId }"),
		mutation(`addComment(input: {subjectId: "PR_1", body: "Text"}) { clientMutationId } ` + merge + " { clientMutationId }"),
		mutation(merge + " @skip(if: true) { clientMutationId }"),
		mutation(merge + " { actor { login } }"),
		mutation(`enablePullRequestAutoMerge(input: {pullRequestId: "PR_1"}) { clientMutationId }`),
		mutation(`enqueuePullRequest(input: {pullRequestId: "PR_1"}) { clientMutationId }`),
		restMerge + "-async", restMerge + " -f commit_title=Title", restMerge + " -F sha=1",
		"gh api repos/acme/app/statuses/" + g.head + " -f state=success", "gh pr review 1 --approve",
		"gh api -X DELETE repos/acme/app/git/refs/heads/theirs",
	} {
		g.refuses(t, command, "denied by ")
	}
	for _, gh := range []string{"gh", g.currentGH} {
		g.refuses(t, gh+" pr merge 1 --merge", "the method here is squash")
		g.refuses(t, gh+" pr merge 1 --squash --match-head-commit "+strings.Repeat("b", 40), "as the request says")
		g.reset(func(s *githubState) { s.mergeableState = "blocked" })
		g.refuses(t, gh+" pr merge 1 --squash --admin", "denied by ")
		g.refuses(t, gh+" pr merge 1 --squash --auto", "denied by ")
		g.reset(func(*githubState) {})
		g.merges(t, gh+" pr merge --squash --delete-branch --match-head-commit "+g.head, "squash")
		equal(t, "the branches", g.github.Refs(t, gatedApp), "main=Second")
		g.push(t)
	}
	g.github.Git(t, gatedApp, "branch", "-D", "fix/parser") // as a repository may do by itself after a merge
	g.merges(t, "gh pr merge --squash --delete-branch", "squash")
}

func TestDoctorChecksWhatAGitHubMergeNeeds(t *testing.T) {
	t.Parallel()
	g := serveGitHub(t, true, "reviewers: [maintainer]")
	g.gateway.doctor(t, 0).has(t, "ok merge", "gate[bot] can read the checks and reviews of acme/app")
	g.reset(func(s *githubState) { s.permissions["pull_requests"] = "read" })
	g.gateway.doctor(t, 1).has(t, "fail merge", "lacks the permission to write pull_requests")
	writeFile(t, g.keyFile, "not a key")
	g.gateway.doctor(t, 1).has(t, "fail forge", "key_file is not an RSA private key")

	g = serveGitHub(t, false, "reviewers: [Robot], method: rebase")
	g.reset(func(s *githubState) { s.failing, s.failure = "/check-runs", http.StatusForbidden })
	contains(t, "the findings", string(g.gateway.doctor(t, 1)), "robot, is a listed reviewer", "does not allow the method rebase", "cannot read check runs")
}

func TestDoctorChecksWhatAGiteaMergeNeeds(t *testing.T) {
	t.Parallel()
	gitea := rig.SharedGitea(t)
	account := gitea.NewAccount(t, "gateway")
	repository := gitea.Admin.NewRepository(t, account.Name, account)
	g := serve(t, setup{sandboxes: []*sandbox{onLocal(t)}, env: []string{"FORGE_TOKEN=" + account.Token}, settings: []string{fmt.Sprintf(
		"forges: [{url: %q, kind: gitea, token_env: FORGE_TOKEN, repositories: [%s], sandboxes: [box], merge: {checks: [test], reviewers: [operator]}}]", gitea.URL, repository)}})
	g.doctor(t, 0).has(t, "ok merge", account.Name+" can read")
	gitea.Admin.API(t, "POST /repos/"+repository+"/branch_protections", `{"rule_name": "main", "enable_merge_whitelist": true, "merge_whitelist_usernames": ["operator"]}`, nil)
	gitea.Admin.API(t, "PATCH /repos/"+repository, `{"has_pull_requests": true, "allow_merge_commits": false}`, nil)
	contains(t, "the findings", string(g.doctor(t, 1)), "may not merge into main", "does not allow the method merge")
}
