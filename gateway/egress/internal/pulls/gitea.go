package pulls

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/wire"
)

// gitea is the client for Gitea and Forgejo.
type gitea struct {
	rest
	root string // /repos/OWNER/NAME
}

func newGitea(f *forge.Forge, repository string) gitea {
	return gitea{rest{f}, "/repos/" + repository}
}

func (g gitea) pull(number int, below string) string {
	return g.root + "/pulls/" + strconv.Itoa(number) + below
}

// giteaList reads pages up to an empty one. A short page does not end a list, since a server sets
// its own size of page and drops hidden items afterwards, and not every route gives a true total.
func giteaList[T any](ctx context.Context, g gitea, path, query string) (all []T, err error) {
	err = g.eachPage(ctx, path+"?limit=50"+query, func(page []byte, _ http.Header) (bool, error) {
		var items []T
		if json.Unmarshal(page, &items) != nil {
			return false, unreadable(path)
		}
		all = append(all, items...)
		return len(items) > 0, nil
	})
	return all, err
}

type giteaUser struct{ Login string }

type giteaPull struct {
	Number                   int
	Title, State             string
	URL                      string `json:"html_url"`
	User                     giteaUser
	Draft, Merged, Mergeable bool
	MergeCommit              string `json:"merge_commit_sha"`
	ChangedFiles             int    `json:"changed_files"`
	Head, Base               struct {
		// Label is the branch's name, also once the branch is gone.
		Label, SHA string
		RepoID     int64 `json:"repo_id"`
	}
}

func (p giteaPull) isFork() bool { return p.Head.RepoID <= 0 || p.Head.RepoID != p.Base.RepoID }

func (g gitea) Account(ctx context.Context) (string, error) {
	var user giteaUser
	err := g.get(ctx, "/user", &user)
	return user.Login, err
}

func (g gitea) DefaultBranch(ctx context.Context) (string, error) {
	settings, err := g.settings(ctx, g.root)
	return settings.DefaultBranch, err
}

func (g gitea) Find(ctx context.Context, branch string) (int, error) {
	elsewhere := func(p giteaPull) bool { return p.isFork() || p.Head.Label != branch }
	found, err := giteaList[giteaPull](ctx, g, g.root+"/pulls", "&state=open")
	if found = slices.DeleteFunc(found, elsewhere); err == nil && len(found) > 1 {
		return 0, errSeveralOpen(found[0].Number, found[1].Number)
	}
	if err == nil && len(found) == 0 {
		err = g.get(ctx, g.root+"/pulls?state=closed&sort=recentupdate&limit=50", &found)
	}
	if found = slices.DeleteFunc(found, elsewhere); err != nil || len(found) == 0 {
		return 0, err
	}
	return slices.MaxFunc(found, func(a, b giteaPull) int { return a.Number - b.Number }).Number, nil
}

func (g gitea) Get(ctx context.Context, number int) (pullRequest, error) {
	var p giteaPull
	if err := g.get(ctx, g.pull(number, ""), &p); err != nil {
		return pullRequest{}, err
	}
	pr := pullRequest{
		Number: p.Number, URL: p.URL, Title: p.Title, Author: p.User.Login, State: p.State, Draft: p.Draft, Mergeable: wire.GatePending,
		Branch: p.Head.Label, Base: p.Base.Label, Head: p.Head.SHA, Fork: p.isFork(), ChangedFiles: p.ChangedFiles, MergeCommit: p.MergeCommit,
	}
	if p.Mergeable {
		pr.Mergeable = wire.GatePassed
	}
	if !p.Merged {
		return pr, nil
	}
	// The head that Gitea gives follows the branch even after the merge. This ref does not.
	var refs []struct{ Object struct{ SHA string } }
	path := fmt.Sprintf("%s/git/refs/pull/%d/head", g.root, number)
	if err := g.get(ctx, path, &refs); err != nil || len(refs) != 1 {
		return pullRequest{}, cmp.Or(err, unreadable(path))
	}
	pr.State, pr.Head = stateMerged, refs[0].Object.SHA
	return pr, nil
}

func (g gitea) Create(ctx context.Context, request wire.PullCreate) (wire.PullCreated, error) {
	if request.Draft {
		request.Title = "WIP: " + request.Title // Gitea knows a draft by its title.
	}
	var p giteaPull
	err := g.do(ctx, http.MethodPost, g.root+"/pulls", newPull{Title: request.Title, Body: request.Body, Head: request.Branch, Base: request.Base}, &p)
	return wire.PullCreated{Number: p.Number, URL: p.URL}, err
}

func (g gitea) Checks(ctx context.Context, commit string) (checks []wire.PullCheck, err error) {
	type status struct {
		ID                           int64
		Context, Status, Description string
		URL                          string `json:"target_url"`
	}
	// Gitea's "highestindex" puts the oldest first, so that a new status shifts no page.
	statuses, err := giteaList[status](ctx, g, g.root+"/commits/"+url.PathEscape(commit)+"/statuses", "&sort=highestindex")
	slices.SortFunc(statuses, func(a, b status) int { return cmp.Or(cmp.Compare(a.Context, b.Context), cmp.Compare(b.ID, a.ID)) })
	for _, s := range slices.CompactFunc(statuses, func(a, b status) bool { return a.Context == b.Context }) {
		checks = append(checks, wire.PullCheck{Name: s.Context, State: statusState(s.Status), Result: s.Status, Description: s.Description, URL: s.URL})
	}
	return checks, err
}

func (g gitea) Reviews(ctx context.Context, number int) (reviews []wire.PullReview, err error) {
	type review struct {
		ID          int64
		User        giteaUser
		State, Body string
		Dismissed   bool
		Commit      string    `json:"commit_id"`
		Comments    int       `json:"comments_count"`
		Time        time.Time `json:"submitted_at"`
	}
	listed, err := giteaList[review](ctx, g, g.pull(number, "/reviews"), "")
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listed, func(a, b review) int { return cmp.Compare(a.ID, b.ID) })
	for _, r := range listed {
		if r.State == "PENDING" || r.State == "REQUEST_REVIEW" {
			continue
		}
		state := map[string]string{"APPROVED": wire.ReviewApproved, "REQUEST_CHANGES": wire.ReviewChanges, "COMMENT": wire.ReviewCommented}[r.State]
		if state == "" {
			return nil, unreadable(g.pull(number, "/reviews"))
		} else if r.Dismissed && state != wire.ReviewCommented {
			state = wire.ReviewDismissed
		}
		submitted := wire.PullReview{Reviewer: r.User.Login, State: state, Commit: r.Commit, Time: r.Time, Body: r.Body}
		if r.Comments > 0 {
			if submitted.Comments, err = g.comments(ctx, number, r.ID); err != nil {
				return nil, err
			}
		}
		reviews = append(reviews, submitted)
	}
	return reviews, nil
}

func (g gitea) comments(ctx context.Context, number int, review int64) (comments []wire.PullComment, err error) {
	var listed []struct {
		Path, Body string
		Line       int `json:"position"`
		OldLine    int `json:"original_position"`
	}
	err = g.get(ctx, g.pull(number, fmt.Sprintf("/reviews/%d/comments", review)), &listed)
	for _, c := range listed {
		comments = append(comments, wire.PullComment{Path: c.Path, Line: cmp.Or(c.Line, c.OldLine), Body: c.Body})
	}
	return comments, err
}

func (g gitea) BaseChangedAt(ctx context.Context, number int) (last time.Time, err error) {
	// Gitea drops inline comments from a page of the timeline, so even an empty page may not be
	// the last. With no page asked for, it gives the whole.
	var events []struct {
		Type string
		Time time.Time `json:"created_at"`
	}
	path := fmt.Sprintf("%s/issues/%d/timeline", g.root, number)
	answer, _, err := g.send(ctx, http.MethodGet, path, nil)
	if err != nil || json.Unmarshal(answer, &events) != nil {
		return last, cmp.Or(err, unreadable(path))
	}
	for _, e := range events {
		if e.Type == "change_target_branch" && e.Time.After(last) {
			last = e.Time
		}
	}
	return last, nil
}

func (g gitea) Files(ctx context.Context, pr pullRequest) (paths []string, err error) {
	type file struct {
		Filename string
		Previous string `json:"previous_filename"`
		Contents string `json:"contents_url"`
	}
	files, err := giteaList[file](ctx, g, g.pull(pr.Number, "/files"), "")
	if err != nil {
		return nil, err
	}
	// Gitea lists the files of a ref that it moves a moment after each push.
	if len(files) != pr.ChangedFiles || slices.ContainsFunc(files, func(f file) bool { return !strings.HasSuffix(f.Contents, "?ref="+pr.Head) }) {
		return nil, errFilesBehind
	}
	for _, f := range files {
		if paths = append(paths, f.Filename); f.Previous != "" {
			paths = append(paths, f.Previous)
		}
	}
	return paths, nil
}

func (g gitea) Merge(ctx context.Context, pr pullRequest, method string) (string, error) {
	body := struct {
		Method string `json:"Do"`
		Head   string `json:"head_commit_id"`
	}{method, pr.Head}
	if err := g.do(ctx, http.MethodPost, g.pull(pr.Number, "/merge"), body, nil); err != nil {
		return "", err
	}
	// The answer has no body. A failure from here on is no refusal of the merge.
	merged, err := g.Get(ctx, pr.Number)
	if err != nil || merged.State != stateMerged {
		return "", unreadable(g.pull(pr.Number, ""))
	}
	return merged.MergeCommit, nil
}
