package tools

import (
	"context"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/jobs"
	"github.com/sandgate/sandgate/internal/audit"
)

// An operator sees tailSize bytes of a stream. tailContext more are read, so that a credential which begins before them is recognised.
const tailSize, tailContext = 4 << 10, 4 << 10

// TailJob returns the end of any client's job's output, if the caller is an operator. It takes none from the job's owner.
func (a Access) TailJob(ctx context.Context, id string) (tail jobs.Tail, err error) {
	err = a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Job, Op: "tail", Job: id}, Who: call.Operator("watch a job"), Record: call.OnlyFailure, Urgent: true,
		Run: func(context.Context, *call.Call) error {
			job, err := a.anyonesJob(id)
			if err != nil {
				return err
			}
			tail = job.Tail(a.Sandbox.OperatorMasker(), tailSize+tailContext)
			tail.Summary = a.summarize(job)
			for _, text := range []*string{&tail.Output, &tail.Error} {
				if *text = a.Sandbox.MaskForOperator(*text); len(*text) > tailSize {
					*text, tail.Truncated = lastLines(*text, tailSize), true
				}
			}
			return nil
		},
	})
	return tail, err
}

// lastLines returns at most size bytes from the end of text, from the start of a line if it can.
func lastLines(text string, size int) string {
	text = text[len(text)-size:]
	if _, whole, _ := strings.Cut(text, "\n"); whole != "" {
		return whole
	}
	return strings.ToValidUTF8(text, "")
}
