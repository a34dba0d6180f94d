package sandbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/branches"
	"github.com/sandgate/sandgate/gateway/internal/memo"
	"github.com/sandgate/sandgate/internal/wire"
)

// maxWatchedBranches is how many branches a forge is asked about. An open pull request takes about eight requests.
const maxWatchedBranches = 8

// PullRequests lists the branches that a sandbox pushed to last, newest first, with their pull requests.
type PullRequests struct {
	Branches []BranchStatus `json:"branches"`
	// More counts the sandbox's other branches.
	More int `json:"more,omitempty"`
	// Stale is set if a newer answer from the forge is due.
	Stale bool `json:"stale,omitempty"`
}

// A BranchStatus is a branch with what its forge said at the time Checked, which is zero until it has answered.
type BranchStatus struct {
	branches.Branch
	Checked time.Time `json:"checked,omitzero"`
	// PullRequest is nil if the branch has none, or if Error says why that is unknown.
	PullRequest *PullRequest `json:"pull_request,omitempty"`
	Error       string       `json:"error,omitempty"`
}

// A PullRequest has the state of each gate that a merge must pass.
type PullRequest struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Title  string `json:"title"`
	// State is open, closed or merged.
	State string           `json:"state"`
	Base  string           `json:"base"`
	Ready bool             `json:"ready"`
	Gates []wire.MergeGate `json:"gates"`
}

// PullRequests asks the forges at most every two minutes or, while the sandbox writes to them, every ten seconds.
func (s *Sandbox) PullRequests(ctx context.Context) PullRequests {
	owned := s.Branches.List()
	slices.SortStableFunc(owned, func(a, b branches.Branch) int { return b.PushedAt.Compare(a.PushedAt) })
	watched := owned[:min(len(owned), maxWatchedBranches)]
	list := PullRequests{Branches: []BranchStatus{}, More: len(owned) - len(watched)}
	if len(watched) == 0 {
		return list
	}
	known, current := s.pulls.Get(ctx, memo.Refresh[uint64, []BranchStatus]{
		Now: s.services.Clock.Now(), Key: s.Activity.LastForgeSeq(), MinAge: 10 * time.Second, MaxAge: 2 * time.Minute, Wait: 500 * time.Millisecond,
		Fetch: func(ctx context.Context, previous []BranchStatus) []BranchStatus {
			return s.askForges(ctx, watched, previous)
		},
	})
	list.Stale = !current
	for _, b := range watched {
		status := statusOf(b, known)
		status.Name = s.MaskForOperator(b.Name)
		list.Branches = append(list.Branches, status)
	}
	return list
}

// statusOf leaves out what is known of an earlier head, whose gates say nothing about this one.
func statusOf(b branches.Branch, known []BranchStatus) BranchStatus {
	if i := slices.IndexFunc(known, func(k BranchStatus) bool { return k.Branch == b }); i >= 0 {
		return known[i]
	}
	return BranchStatus{Branch: b}
}

func (s *Sandbox) askForges(ctx context.Context, watched []branches.Branch, previous []BranchStatus) (list []BranchStatus) {
	forges, unusable := egress.OpenForges(s.Spec().Forges, s.services.NewGuard(s))
	if unusable == nil {
		defer forges.Close()
	}
	text := func(text string) string { return fmt.Sprintf("%.2000s", s.MaskForOperator(text)) }
	for _, b := range watched {
		if old := statusOf(b, previous); old.PullRequest != nil && old.PullRequest.State == "merged" {
			list = append(list, old)
			continue
		}
		var pr *wire.PullStatus
		err := unusable
		if err == nil {
			pr, err = forges.PullRequest(ctx, b.Forge, b.Repository, b.Name)
		}
		status := BranchStatus{Branch: b, Checked: s.services.Clock.Now().UTC()}
		if err != nil {
			status.Error = text(err.Error())
		} else if pr != nil {
			for i := range pr.Gates {
				pr.Gates[i].Detail = text(pr.Gates[i].Detail)
			}
			status.PullRequest = &PullRequest{Number: pr.Number, URL: pr.URL, Title: text(pr.Title), State: pr.State, Base: text(pr.Base), Ready: pr.Ready, Gates: pr.Gates}
		}
		list = append(list, status)
	}
	return list
}
