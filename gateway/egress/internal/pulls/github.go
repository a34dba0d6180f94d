package pulls

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	githubPageSize = 100
	// githubMaxFiles is where GitHub ends the list of a pull request's files, without saying so.
	githubMaxFiles = 3000
)

// github is the client for github.com and GitHub Enterprise.
type github struct {
	rest
	owner string
	root  string // /repos/OWNER/NAME
}

func newGitHub(f *forge.Forge, repository string) github {
	owner, _, _ := strings.Cut(repository, "/")
	return github{rest{f}, owner, "/repos/" + repository}
}

func (g github) pull(number int, below string) string {
	return g.root + "/pulls/" + strconv.Itoa(number) + below
}

func githubQuery(path, query string) string {
	return path + "?per_page=" + strconv.Itoa(githubPageSize) + query
}

// hasNextPage does not rely on the Link header alone, which a proxy may drop.
func hasNextPage(header http.Header, items int) bool {
	return items >= githubPageSize || strings.Contains(strings.Join(header.Values("Link"), ","), `rel="next"`)
}

func githubList[T any](ctx context.Context, g github, path, query string) (all []T, err error) {
	err = g.eachPage(ctx, githubQuery(path, query), func(page []byte, header http.Header) (bool, error) {
		var items []T
		if json.Unmarshal(page, &items) != nil || items == nil {
			return false, unreadable(path)
		}
		all = append(all, items...)
		return hasNextPage(header, len(items)), nil
	})
	return all, err
}

// isNotAccessible reports whether GitHub says that the token lacks a permission. It also answers 403 for a rate limit.
func isNotAccessible(err error) bool {
	answer, ok := errors.AsType[*statusError](err)
	return ok && answer.status == http.StatusForbidden && strings.Contains(answer.message, "not accessible")
}

type githubUser struct{ Login string }

type githubPull struct {
	Number         int
	Title, State   string
	URL            string `json:"html_url"`
	User           githubUser
	Draft, Merged  bool
	Mergeable      *bool
	MergeableState string `json:"mergeable_state"`
	MergeCommit    string `json:"merge_commit_sha"`
	ChangedFiles   int    `json:"changed_files"`
	Head, Base     struct {
		Ref, SHA string
		Repo     struct{ ID int64 }
	}
}

func (p githubPull) isFork() bool { return p.Head.Repo.ID <= 0 || p.Head.Repo.ID != p.Base.Repo.ID }

func (g github) Account(ctx context.Context) (string, error) {
	if app := g.forge.App(); app != nil {
		login, err := app.Login(g.forge.Transport)
		if err != nil { // It may name a file on the gateway.
			return "", fault.New(fault.Unreachable, "the gateway cannot learn its GitHub App's account; an operator should run `sandgate doctor`")
		}
		return login, nil
	}
	var user githubUser
	err := g.get(ctx, "/user", &user)
	if isNotAccessible(err) {
		// An installation's token that was made elsewhere, as in a workflow, is named only by GraphQL.
		var answer struct{ Data struct{ Viewer githubUser } }
		err = g.do(ctx, http.MethodPost, graphQLPath, struct {
			Query string `json:"query"`
		}{"{ viewer { login } }"}, &answer)
		user = answer.Data.Viewer
	}
	return user.Login, err
}

func (g github) Find(ctx context.Context, branch string) (int, error) {
	found, err := githubList[githubPull](ctx, g, g.root+"/pulls", "&state=all&head="+url.QueryEscape(g.owner+":"+branch))
	found = slices.DeleteFunc(found, func(p githubPull) bool { return p.isFork() || p.Head.Ref != branch })
	if err != nil || len(found) == 0 {
		return 0, err
	}
	switch open := slices.DeleteFunc(slices.Clone(found), func(p githubPull) bool { return p.State != stateOpen }); len(open) {
	case 0:
		return slices.MaxFunc(found, func(a, b githubPull) int { return a.Number - b.Number }).Number, nil
	case 1:
		return open[0].Number, nil
	default:
		return 0, errSeveralOpen(open[0].Number, open[1].Number)
	}
}

func (g github) Get(ctx context.Context, number int) (pullRequest, error) {
	var p githubPull
	if err := g.get(ctx, g.pull(number, ""), &p); err != nil {
		return pullRequest{}, err
	}
	pr := pullRequest{
		Number: p.Number, URL: p.URL, Title: p.Title, Author: p.User.Login, State: p.State, Draft: p.Draft, Mergeable: wire.GatePending,
		Branch: p.Head.Ref, Base: p.Base.Ref, Head: p.Head.SHA, Fork: p.isFork(), ChangedFiles: p.ChangedFiles,
		Blocked: p.MergeableState == "blocked", Behind: p.MergeableState == "behind",
	}
	switch {
	case p.Merged: // Until then, merge_commit_sha is a trial merge.
		pr.State, pr.MergeCommit = stateMerged, p.MergeCommit
	case p.Mergeable != nil && !*p.Mergeable:
		pr.Mergeable = wire.GateFailed
	case p.Mergeable != nil && p.MergeableState != "unknown":
		pr.Mergeable = wire.GatePassed
	}
	return pr, nil
}

func (g github) DefaultBranch(ctx context.Context) (string, error) {
	settings, err := g.settings(ctx, g.root)
	return settings.DefaultBranch, err
}

func (g github) Create(ctx context.Context, request wire.PullCreate) (wire.PullCreated, error) {
	body := struct {
		newPull
		Draft bool `json:"draft"`
	}{newPull{Title: request.Title, Body: request.Body, Head: request.Branch, Base: request.Base}, request.Draft}
	var p githubPull
	err := g.do(ctx, http.MethodPost, g.root+"/pulls", body, &p)
	return wire.PullCreated{Number: p.Number, URL: p.URL}, err
}

func (g github) Reviews(ctx context.Context, number int) (reviews []wire.PullReview, err error) {
	type review struct {
		ID          int64
		User        githubUser
		State, Body string
		Commit      string    `json:"commit_id"`
		Time        time.Time `json:"submitted_at"`
	}
	listed, err := githubList[review](ctx, g, g.pull(number, "/reviews"), "")
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	comments, err := g.comments(ctx, number)
	if err != nil {
		return nil, err
	}
	// A review gets its id when it is begun, which can be long before it is submitted.
	slices.SortFunc(listed, func(a, b review) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	states := map[string]string{
		"APPROVED": wire.ReviewApproved, "CHANGES_REQUESTED": wire.ReviewChanges, "COMMENTED": wire.ReviewCommented, "DISMISSED": wire.ReviewDismissed,
	}
	for _, r := range listed {
		if r.State == "PENDING" {
			continue
		}
		if states[r.State] == "" || r.Time.IsZero() {
			return nil, unreadable(g.pull(number, "/reviews"))
		}
		reviews = append(reviews, wire.PullReview{Reviewer: r.User.Login, State: states[r.State], Commit: r.Commit, Time: r.Time, Body: r.Body, Comments: comments[r.ID]})
	}
	return reviews, nil
}

// comments returns the comments on lines, by the id of their review.
func (g github) comments(ctx context.Context, number int) (map[int64][]wire.PullComment, error) {
	type comment struct {
		Review       int64 `json:"pull_request_review_id"`
		Path, Body   string
		Line         int
		OriginalLine int `json:"original_line"`
	}
	listed, err := githubList[comment](ctx, g, g.pull(number, "/comments"), "")
	comments := map[int64][]wire.PullComment{}
	for _, c := range listed {
		comments[c.Review] = append(comments[c.Review], wire.PullComment{Path: c.Path, Line: cmp.Or(c.Line, c.OriginalLine), Body: c.Body})
	}
	return comments, err
}

func (g github) BaseChangedAt(ctx context.Context, number int) (last time.Time, err error) {
	type event struct {
		Event string
		Time  time.Time `json:"created_at"`
	}
	path := fmt.Sprintf("%s/issues/%d/timeline", g.root, number)
	events, err := githubList[event](ctx, g, path, "")
	for _, e := range events {
		// GitHub changes the base itself when the old one is merged and deleted.
		if e.Event != "base_ref_changed" && e.Event != "automatic_base_change_succeeded" {
			continue
		}
		if e.Time.IsZero() {
			return last, unreadable(path)
		} else if e.Time.After(last) {
			last = e.Time
		}
	}
	return last, err
}

func (g github) Files(ctx context.Context, pr pullRequest) (paths []string, err error) {
	if pr.ChangedFiles >= githubMaxFiles {
		return nil, fault.New(fault.TooLarge, "GitHub lists at most %d changed files, and this pull request has %d: split it, or leave the merge to a person", githubMaxFiles, pr.ChangedFiles)
	}
	type file struct {
		Filename string
		Previous string `json:"previous_filename"`
	}
	files, err := githubList[file](ctx, g, g.pull(pr.Number, "/files"), "")
	if err != nil {
		return nil, err
	}
	if len(files) != pr.ChangedFiles {
		return nil, errFilesBehind
	}
	for _, f := range files {
		if paths = append(paths, f.Filename); f.Previous != "" {
			paths = append(paths, f.Previous)
		}
	}
	return paths, nil
}

func (g github) Merge(ctx context.Context, pr pullRequest, method string) (string, error) {
	body := struct {
		Method string `json:"merge_method"`
		Head   string `json:"sha"`
	}{method, pr.Head}
	var result struct {
		SHA    string
		Merged bool
	}
	err := g.do(ctx, http.MethodPut, g.pull(pr.Number, "/merge"), body, &result)
	if err == nil && !result.Merged {
		err = unreadable(g.pull(pr.Number, "/merge"))
	}
	return result.SHA, err
}
