package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// A ghSandbox has real gh, and a stand-in API behind the gateway.
type ghSandbox struct {
	*sandbox
	api *standIn
}

// serveGH makes the workspace a checkout of acme/app on the forge at url, or else on the stand-in.
func serveGH(t *testing.T, s *sandbox, url string) ghSandbox {
	t.Helper()
	rig.Need(t, rig.Program("gh", "gh"))
	api := newStandIn(t)
	url = cmp.Or(url, api.URL)
	s.settings = append(s.settings, "spawn_check: off")
	serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"STAND_IN_TOKEN=" + standInToken}, settings: []string{fmt.Sprintf(
		"forges: [{url: %q, api_url: %q, token_env: STAND_IN_TOKEN, repositories: [acme/app], sandboxes: [box]}]", url, api.URL+"/api/v3")}})
	s.sh(t, "git init -q -b main && git commit -q --allow-empty -m First && git remote add origin "+url+"/acme/app.git")
	return ghSandbox{s, api}
}

// unseen runs a script from a file, so that only the wire is judged. Its output has stderr too.
func (s ghSandbox) unseen(t *testing.T, script string) reply {
	t.Helper()
	s.put(t, "unseen.sh", "#!/bin/sh\nexec 2>&1\n"+script+"\n")
	return s.bash(t, "chmod +x unseen.sh && ./unseen.sh")
}

func (s ghSandbox) refuses(t *testing.T, script, rule string) {
	t.Helper()
	r := s.unseen(t, script)
	if r.ExitCode == 0 || !strings.Contains(r.Output, "sandgate: denied by "+rule+": ") {
		t.Errorf("%s: got %s, want a denial by %s", script, r.body, rule)
	}
	equal(t, "what "+script+" wrote", s.api.written(), "")
}

// With no network, the container can be told that its forge is github.com.
func ghInContainer(t *testing.T) ghSandbox {
	return serveGH(t, inContainer(t, rig.Tools, rig.Toolchains()...), "https://github.com")
}

func TestGHWorksWithNoSetUp(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) ghSandbox{
		"docker": ghInContainer,
		"ssh":    func(t *testing.T) ghSandbox { return serveGH(t, onSSH(t), "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkEverydayCommands(t, open(t))
		})
	}
}

func checkEverydayCommands(t *testing.T, s ghSandbox) {
	for _, c := range []struct{ command, prints, writes string }{
		{"pr list", "Mend the parser", ""},
		{"pr view 1", "Mend the parser", ""},
		{"pr create --head topic --title Topic --body Text", "/pull/3", "createPullRequest"},
		{"pr edit 1 --title New", "/pull/1", "updatePullRequest"},
		{"pr comment 1 --body Text", "", "addComment"},
		{"pr review 1 --comment --body Text", "", "addPullRequestReview"},
		{"pr ready 1", "", "markPullRequestReadyForReview"},
		{"pr close 1", "", "closePullRequest"},
		{"issue create --title Fault --body Text", "/issues/4", "createIssue"},
		{"issue edit 2 --title New", "", "updateIssue"},
		{"issue comment 2 --body Text", "", "addComment"},
		{"issue close 2", "", "closeIssue"},
		{"api repos/acme/app/issues/2/comments -f body=Text", "", "POST /repos/acme/app/issues/2/comments"},
		{"api repos/acme/app/issues/2/reactions -f content=eyes", "", "POST /repos/acme/app/issues/2/reactions"},
		{`api graphql -f query='mutation { addReaction(input: {subjectId: "I_2", content: EYES}) { clientMutationId } }'`, "", "addReaction"},
		{`api graphql -f query='mutation { resolveReviewThread(input: {threadId: "T_1"}) { clientMutationId } }'`, "", "resolveReviewThread"},
		{"api repos/acme/app/branches/master", `"name": "app"`, ""},
		{"api --paginate repos/acme/app/issues --jq '.[].number'", "1\n2\n", ""},
		{"api repos/acme/app", `"temp_clone_token": ""`, ""},
	} {
		contains(t, c.command, s.unseen(t, "gh "+c.command).ok(t).Output, c.prints)
		equal(t, "what "+c.command+" wrote", s.api.written(), c.writes)
	}
	s.unseen(t, "gh pr edit 1 --add-label bug").ok(t)
	contains(t, "what a new label wrote", s.api.written(), "addLabelsToLabelable")
	s.refuses(t, "gh pr merge 1 --merge --admin", "forbid_gh_pr_merge")
	contains(t, "gh's advice on single sign-on", s.unseen(t, "gh release view").Output, standInSSO)
	checkReleaseDownloads(t, s)
	lacks(t, "gh's token", s.unseen(t, "gh auth token; env").Output, standInToken)
}

func TestGHCannotMoveABranch(t *testing.T) {
	t.Parallel()
	s := ghInContainer(t)
	s.gateway.cli(t, "unlock", s.name)
	const merge, move, write = "forbid_gh_pr_merge", "forbid_forge_move_main", "forge_api_write"
	s.refuses(t, "gh pr merge 1 --merge --admin", merge)
	s.refuses(t, "gh pr merge 1 --merge --auto", merge)
	s.refuses(t, "gh pr review 1 --approve", write)
	s.refuses(t, "gh pr list --repo other/app", "forge_api_repository")
	for request, rule := range map[string]string{
		"PUT pulls/1/merge": merge, "PUT pulls/1/merge-async": merge, "PUT issues/../pulls//1/%6derge": merge,
		"PUT pulls/1/update-branch": move, "POST merges -f base=main": move, "POST merge-upstream -f branch=main": move,
		"POST git/refs -f ref=refs/heads/main": move, "PATCH git/refs/heads/main": move, "DELETE git/refs/heads/main": move,
		"PUT contents/a": move, "DELETE contents/a": move, "POST branches/main/rename": move, "POST deployments -f ref=main": move,
		"PUT import": move, "POST code-scanning/alerts/1/autofix/commits": move,
		"PUT contents/a -f branch=topic": write, "POST statuses/abc": write, "POST check-runs": write,
		"POST pulls/1/reviews -f event=APPROVE": write, "DELETE branches/main/protection": write, "POST rulesets": write,
		"POST keys": write, "POST actions/workflows/1/dispatches": write,
	} {
		s.refuses(t, "gh api -X "+strings.Replace(request, " ", " repos/acme/app/", 1), rule)
	}
	for rule, mutations := range map[string]string{
		merge: "mergePullRequest enablePullRequestAutoMerge enqueuePullRequest",
		move:  "mergeBranch updatePullRequestBranch createCommitOnBranch createRef updateRef updateRefs deleteRef createDeployment",
		write: "createCheckRun submitPullRequestReview deleteBranchProtectionRule",
	} {
		for name := range strings.FieldsSeq(mutations) {
			s.refuses(t, "gh api graphql -f query='mutation { ...F } fragment F on Mutation { addComment: "+name+"(input: {}) { clientMutationId } }'", rule)
		}
	}
	contains(t, "the log", s.gateway.log(), merge, move, write)
}

func TestReadOnlyRefusesGHWrites(t *testing.T) {
	t.Parallel()
	s := inContainer(t, rig.Tools, rig.Toolchains()...)
	s.settings = append(s.settings, "lock: unlocked", "policy: {locked: [read-only], unlocked: [merge-unlocked]}")
	gh := serveGH(t, s, "https://github.com")
	// The script starts before the lock, since read-only would not run it.
	gh.unseen(t, `(while [ ! -e locked ]; do sleep 0.05; done
		gh pr view 1; gh pr comment 1 --body Text; echo finished) >said 2>&1 &`).ok(t)
	s.gateway.cli(t, "lock", s.name)
	engine(t).CLI(t, "exec", s.container, "touch", s.path("locked"))
	eventually(t, "gh has finished", func() bool { return strings.Contains(s.get(t, "said"), "finished") })
	contains(t, "what gh said", s.get(t, "said"), "Mend the parser", "sandgate: denied by forbid_forge_write: ")
	equal(t, "what gh wrote", gh.api.written(), "")
}
