// Package pulls opens pull requests for a sandbox, says how they stand, and merges them.
// Every merge, whichever program asks for it, goes through [Merge], which asks the forge
// itself and refuses on anything that it cannot read in full.
package pulls

import (
	"context"
	"time"

	"github.com/sandgate/sandgate/internal/wire"
)

// A client reaches the pull requests of one repository on one kind of forge.
// A method that returns a list returns all of it, or an error.
type client interface {
	// Account returns the login that the gateway's token acts as.
	Account(ctx context.Context) (string, error)
	DefaultBranch(ctx context.Context) (string, error)
	// Find returns the number of the open pull request from a branch of this
	// repository, or else of the latest closed one, or else 0.
	Find(ctx context.Context, branch string) (int, error)
	Get(ctx context.Context, number int) (pullRequest, error)
	// Create is given a request whose Base is set.
	Create(ctx context.Context, request wire.PullCreate) (wire.PullCreated, error)
	// Checks returns the newest result of each check on a commit, and leaves Required unset.
	// Only success is wire.GatePassed. If a name comes twice, both must have passed.
	Checks(ctx context.Context, commit string) ([]wire.PullCheck, error)
	// Reviews returns the submitted reviews with their comments, oldest first.
	Reviews(ctx context.Context, number int) ([]wire.PullReview, error)
	// BaseChangedAt returns when the base was last changed to another branch, or the zero time.
	BaseChangedAt(ctx context.Context, number int) (time.Time, error)
	// Files returns the paths that pr changes, with both names of a renamed file.
	Files(ctx context.Context, pr pullRequest) ([]string, error)
	// Merge merges pr at once, and only if its head is still pr.Head. It returns the base's new commit.
	Merge(ctx context.Context, pr pullRequest, method string) (commit string, err error)
}

// The states of a pull request.
const (
	stateOpen   = "open"
	stateClosed = "closed"
	stateMerged = "merged"
)

// A pullRequest is what the merge gate needs to know of one.
type pullRequest struct {
	Number             int
	URL, Title, Author string
	State              string
	Draft              bool
	// Mergeable is wire.GatePassed, wire.GateFailed for a conflict, or wire.GatePending if the forge does not say which.
	Mergeable string
	// Blocked and Behind are set if the forge's own rules for the base are not met, or want the branch brought up to date.
	Blocked, Behind bool
	// Branch and Base are names without refs/heads/, and Head is a commit.
	Branch, Base, Head string
	// Fork is set unless Branch is known to be a branch of the same repository.
	Fork bool
	// ChangedFiles is the forge's count, by which a client can tell that a list was cut short.
	ChangedFiles int
	// MergeCommit is set once it is merged.
	MergeCommit string
}
