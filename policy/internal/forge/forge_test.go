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
	`)
}
