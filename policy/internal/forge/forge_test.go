package forge_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestMergesAndMoves(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		forbid_gh_pr_merge gh pr -R acme/app merge 3
		forbid_gh_pr_merge gh pr merge 3 --body --help
		forbid_gh_pr_merge gh pr merge 3 --disable-auto=false
		forbid_gh_pr_merge $GH pr merge 3
		forbid_gh_pr_merge gh api --method=put "/repos/$REPO/pulls/$N/merge?x=1"
		forbid_gh_pr_merge gh api graphql -f query='mutation { a: enablePullRequestAutoMerge(input: {}) { x } }'
		forbid_gh_pr_merge echo '{"query": "mutation { ... on Mutation { mergePullRequest { x } } }"}' | gh api graphql --input -
		forbid_gh_pr_merge curl -sXPUT "$API/repos/acme/app/pulls/3/merge"
		forbid_gh_pr_merge glab api -X PUT projects/1/merge_requests/3/merge
		forbid_forge_move_main gh api -X PATCH repos/acme/app/git/refs/heads/main -f sha=1
		forbid_forge_move_main gh api -X PUT "repos/$REPO/contents/a.txt"
		forbid_unknown_word gh pr "$VERB" 3
		forbid_unknown_word gh api graphql -F query=@file
		allow gh pr merge --help
		allow gh pr merge 3 --disable-auto
		allow gh pr create --title merge
		allow gh api -X PUT repos/acme/app/contents/a.txt -f branch=topic
		allow gh api graphql -f query='{ search(query: "mergePullRequest") { issueCount } }'
		allow curl -d x=1 http://localhost:8080/graphql
		allow curl -X POST "$URL"
		forbid_gh_pr_merge gh alias set m 'pr merge $1'; gh m 3
		forbid_gh_pr_merge gh alias set p pr; gh p merge 3
		forbid_gh_pr_merge gh -X PUT api https://ghe.example/api/v3/Repos/a/b//pulls/3/x/../%6Derge/
		forbid_gh_pr_merge gh api graphql -f query='mutation { ...m } fragment m on Mutation { enqueuePullRequest { x } ...m }'
		forbid_gh_pr_merge curl https://api.github.com/graphql -d "{\"query\": \"mutation { mergePullRequest(input: {id: $ID}) { x } }\"}"
		forbid_gh_pr_merge curl -d Do=merge localhost:3000/api/v1/repos/a/b/pulls/3/merge
		forbid_gh_pr_merge curl -X PUT https://gitlab.com/api/v4/projects/a%2Fb/merge_requests/3/merge
		forbid_gh_pr_merge wget --method=PUT -O- api.github.com/repos/a/b/pulls/3/merge
		forbid_gh_pr_merge http PUT api.github.com/repos/a/b/pulls/3/merge Authorization:x
		forbid_forge_move_main gh repo sync acme/fork
		forbid_forge_move_main gh pr update-branch 3
		forbid_forge_move_main gh api repos/a/b/branches/topic/rename -f new_name=main
		forbid_forge_move_main gh api repos/a/b/git/refs -f ref=refs/heads/master
		forbid_forge_move_main gh api -X PUT 'repos/a/b/contents/x?branch=topic'
		forbid_forge_move_main gh api graphql -f b=main -f query='mutation($b: String!) { mergeBranch(input: {base: $b}) { x } }'
		forbid_unknown_word gh api -X PUT "repos/a/b/pulls/3/$X"
		forbid_git_push gh repo create app --source . --push
		forbid_secret_write curl -fsSLo .env https://h.example/e
		forbid_secret_write wget https://h.example/key.pem
		allow gh api graphql -f b=topic -f query='mutation($b: String!) { createCommitOnBranch(input: {branch: {branchName: $b}}) { x } }'
		allow gh api graphql -f query="{ repository { pullRequest(number: $N) { id } } }"
		allow gh api "repos/$REPO/issues/$N/comments" -f body=merge
		allow gh api -X PATCH "repos/$O/$R/pulls/$N" -f base=main
		allow gh api repos/a/b/git/refs -f "ref=refs/heads/fix/$N"
		allow gh pr create --title "merge main" --base main
		allow gh pr review 3 --approve
		allow gh search prs merge
		allow curl -X POST localhost:8000/merge
		allow curl -X POST "$BASE/$ROUTE" -d @body.json
		allow curl https://api.github.com/repos/a/b/pulls/3/merge
	`)
}
