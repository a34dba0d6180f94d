package pulls

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
)

// repositorySettings are a repository's settings on GitHub or Gitea. A nil field was not given.
type repositorySettings struct {
	DefaultBranch string `json:"default_branch"`
	Squash        *bool  `json:"allow_squash_merge"`
	GitHubMerge   *bool  `json:"allow_merge_commit"`
	GitHubRebase  *bool  `json:"allow_rebase_merge"`
	GiteaMerge    *bool  `json:"allow_merge_commits"`
	GiteaRebase   *bool  `json:"allow_rebase"`
}

func (r rest) settings(ctx context.Context, root string) (s repositorySettings, err error) {
	err = r.get(ctx, root, &s)
	return s, err
}

func (s repositorySettings) forbids(method string) bool {
	allowed := map[string]*bool{"merge": cmp.Or(s.GitHubMerge, s.GiteaMerge), "squash": s.Squash, "rebase": cmp.Or(s.GitHubRebase, s.GiteaRebase)}[method]
	return allowed != nil && !*allowed
}

// A Problem is something that stands in the way of the merges that a forge's settings describe.
type Problem struct {
	Detail, Remedy string
	// Warning is set if merges can work all the same.
	Warning bool
}

// Examine makes the reads that a merge would make, and changes nothing. f must have a merge
// block. With no repository, it looks only at the account and at an App's permissions.
func Examine(ctx context.Context, f *forge.Forge, repository string) (account string, problems []Problem) {
	e := &examination{rest: rest{f}, client: newClient(f, repository), root: "/repos/" + repository}
	account, err := e.client.Account(ctx)
	e.mustRead("its own account", err)
	e.checkReviewers(account)
	e.checkApp()
	if repository != "" {
		e.checkRepository(ctx)
		e.checkPullRequests(ctx)
	}
	return account, e.problems
}

type examination struct {
	rest
	client   client
	root     string
	problems []Problem
}

func (e *examination) add(detail, remedy string) {
	e.problems = append(e.problems, Problem{Detail: detail, Remedy: remedy})
}

func (e *examination) mustRead(what string, err error) (ok bool) {
	remedy := "Use a classic token with the repo scope, or a GitHub App that may write contents and pull requests, and read checks and commit statuses."
	if e.forge.Kind() == config.Gitea {
		remedy = "Use a token with the scopes write:repository, read:issue and read:user."
	}
	if err != nil {
		e.add(fmt.Sprintf("the token cannot read %s: %v", what, err), remedy)
	}
	return err == nil
}

func (e *examination) checkReviewers(account string) {
	rules := e.forge.Merge()
	others := slices.DeleteFunc(slices.Clone(rules.Reviewers), func(name string) bool { return strings.EqualFold(name, account) })
	if len(others) < len(rules.Reviewers) {
		e.problems = append(e.problems, Problem{
			Detail:  "the gateway's own account, " + account + ", is a listed reviewer, and its approval never counts",
			Remedy:  "Give the gateway an account or a GitHub App of its own, or take that name out of merge.reviewers.",
			Warning: len(others) >= *rules.Approvals,
		})
	}
}

func (e *examination) checkApp() {
	app := e.forge.App()
	if app == nil {
		return
	}
	const remedy = "Grant that in the App's settings, and accept the change for the installation."
	token, err := app.Token(e.forge.Transport)
	if !e.mustRead("its own permissions", err) {
		return
	}
	for _, need := range [][2]string{{"contents", "write"}, {"pull_requests", "write"}, {"checks", "read"}, {"statuses", "read"}} {
		if has := token.Permissions[need[0]]; has != need[1] && has != "write" {
			e.add(fmt.Sprintf("the App lacks the permission to %s %s", need[1], need[0]), remedy)
		}
	}
}

func (e *examination) checkRepository(ctx context.Context) {
	settings, err := e.settings(ctx, e.root)
	if !e.mustRead("the repository", err) {
		return
	}
	if method := e.forge.Merge().Method; settings.forbids(method) {
		e.add("the repository does not allow the method "+method, "Change merge.method, or allow that method in the repository's settings.")
	}
	var branch struct {
		Commit   struct{ SHA, ID string } // GitHub's name and Gitea's
		CanMerge *bool                    `json:"user_can_merge"` // only Gitea says
	}
	if !e.mustRead("the default branch", e.get(ctx, e.root+"/branches/"+url.PathEscape(settings.DefaultBranch), &branch)) {
		return
	}
	if branch.CanMerge != nil && !*branch.CanMerge {
		e.add("the account may not merge into "+settings.DefaultBranch, "Give it the right to write, and add it to those whom the branch's protection lets merge.")
	}
	_, err = e.client.Checks(ctx, cmp.Or(branch.Commit.SHA, branch.Commit.ID))
	e.mustRead("checks", err)
}

func (e *examination) checkPullRequests(ctx context.Context) {
	var latest []struct{ Number int }
	path := e.root + "/pulls?state=all&per_page=1"
	if e.forge.Kind() == config.Gitea {
		path = e.root + "/issues?state=all&type=pulls&limit=1" // This needs the same scope as a timeline.
	}
	if !e.mustRead("pull requests", e.get(ctx, path, &latest)) || len(latest) == 0 {
		return
	}
	_, err := e.client.Reviews(ctx, latest[0].Number)
	e.mustRead("reviews", err)
	_, err = e.client.BaseChangedAt(ctx, latest[0].Number)
	e.mustRead("a pull request's timeline", err)
}
