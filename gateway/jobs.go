package gateway

import (
	"context"

	"github.com/sandgate/sandgate/gateway/internal/jobs"
)

// A Job describes a background command. Its Command has secrets hidden, and is cut if it is long.
type Job = jobs.Summary

// Jobs lists the caller's jobs in the sandbox or, for an operator, everyone's. The oldest is first.
func (a *Access) Jobs(ctx context.Context) ([]Job, error) { return a.tools().Jobs(ctx) }

// StopJob ends any client's job, if the caller is an operator. The job's output stays for its owner.
func (a *Access) StopJob(ctx context.Context, id string) (Job, error) {
	return a.tools().StopJob(ctx, id)
}

// A JobTail is a job with the last few thousand bytes of its output, masked as the record is.
type JobTail = jobs.Tail

// TailJob shows any client's job, if the caller is an operator. It takes no output from the job's owner.
func (a *Access) TailJob(ctx context.Context, id string) (JobTail, error) {
	return a.tools().TailJob(ctx, id)
}
