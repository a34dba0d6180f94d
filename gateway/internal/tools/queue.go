package tools

import (
	"context"

	"golang.org/x/sync/semaphore"
)

const (
	// A script of up to maxUnqueuedBytes never waits for another.
	maxUnqueuedBytes = 8 << 10
	// maxJudgedBytes is how much of the larger ones is judged at once. A script
	// of this size can use all the memory that the policy allows one script.
	maxJudgedBytes = 128 << 10
)

// judging is shared by every gateway in the process, as the memory that it guards is.
var judging = semaphore.NewWeighted(maxJudgedBytes)

// awaitTurn waits until there is memory to judge a script of size bytes. The caller must then call done.
func awaitTurn(ctx context.Context, size int) (done func(), err error) {
	if size <= maxUnqueuedBytes {
		return func() {}, nil
	}
	weight := int64(min(size, maxJudgedBytes))
	if judging.Acquire(ctx, weight) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { judging.Release(weight) }, nil
}
