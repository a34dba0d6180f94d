package link

import (
	"context"
	"errors"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// These bound the pause between two attempts to reach a job's runner.
	minRetryPause = 50 * time.Millisecond
	maxRetryPause = time.Second
	// cancelGrace is the time from SIGTERM to SIGKILL for a job that is given up.
	cancelGrace = 500 * time.Millisecond
	// maxOffset keeps sums of a runner's offsets from overflowing.
	maxOffset = 1 << 60
)

// ErrDetached, as the cause that ends [Job.Follow], leaves the job running for the next gateway.
var ErrDetached = errors.New("the gateway is stopping, and the job goes on")

// A Job is a background command with all that it started. Its runner remembers it, past the
// command's exit, until Forget.
type Job struct {
	Link   *Link
	ID     string
	Runner wire.RunnerAddress
	// DetachGrace is how long the job outlives a link. Zero is not at all.
	DetachGrace time.Duration
	// Ask is as in [Streams]. A question that a lost link left unanswered is asked again.
	Ask func(wire.Question) error
}

// A JobOutput takes what [Job.Follow] receives.
type JobOutput interface {
	// Received returns the offset of the next byte that each stream needs.
	Received() (stdout, stderr int64)
	// Receive takes data that begins at offset, which is never before what Received gives.
	Receive(stderr bool, offset int64, data []byte)
}

// StartJob sends a run that has a Job, and returns once its process exists, unless dirGone is set.
// It does not give up when ctx ends, since a job that nobody knows of would run on.
func (r *Runner) StartJob(ctx context.Context, run wire.Run) (dirGone bool, err error) {
	if err := context.Cause(ctx); err != nil {
		return false, err
	}
	result, err := r.ask(context.WithoutCancel(ctx), wire.Request{Run: &run}, nil)
	return err == nil && result.DirGone, err
}

// Follow passes on the job's output until it ends, and reconnects whenever the link is lost.
// If it returns an error other than ErrDetached, the job is ended as soon as it can be reached.
func (j Job) Follow(ctx context.Context, out JobOutput) (exit Exit, err error) {
	defer func() {
		if err != nil && !errors.Is(err, ErrDetached) {
			go j.release(wire.Release{End: true, Grace: cancelGrace})
		}
	}()
	lostAt, pause := time.Now(), minRetryPause
	for {
		var r *Runner
		if r, err = j.runner(ctx); err == nil {
			began := time.Now()
			if exit, err = j.followOn(ctx, r, out); err == nil {
				return exit, nil
			}
			if lostAt = time.Now(); lostAt.Sub(began) > maxRetryPause {
				pause = minRetryPause
			}
		}
		switch {
		case ctx.Err() != nil:
			return Exit{}, context.Cause(ctx)
		case isGone(err):
			return Exit{}, fault.New(fault.Unreachable, "sandbox %s was lost: %s. The outcome is unknown", j.Link.config.Sandbox, fault.From(err).Message)
		case j.DetachGrace == 0:
			return Exit{}, err
		case time.Since(lostAt) > j.DetachGrace:
			return Exit{}, fault.New(fault.Unreachable, "it was out of reach for longer than limits.detach_grace: %s", fault.From(err).Message)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return Exit{}, context.Cause(ctx)
		}
		pause = min(2*pause, maxRetryPause)
	}
}

// isGone reports whether err says that the job can never be reached again.
func isGone(err error) bool { return err != nil && fault.From(err).Code == fault.NotFound }

func (j Job) followOn(ctx context.Context, r *Runner, out JobOutput) (Exit, error) {
	follow := wire.Follow{Job: j.ID}
	follow.Stdout, follow.Stderr = out.Received()
	e, err := r.open(ctx, wire.Request{Follow: &follow}, maxOutputEvent, deadline{})
	if err != nil {
		return Exit{}, err
	}
	defer e.close()
	for {
		event, err := e.next()
		if err != nil {
			return Exit{}, err
		}
		next := &follow.Stdout
		if event.Stderr {
			next = &follow.Stderr
		}
		switch {
		case event.Done:
			return Exit{Code: event.ExitCode & 0xff, TimedOut: event.TimedOut}, nil
		case event.Question != nil:
			e.answer(*event.Question, j.Ask)
		case event.Secret != "":
			j.Link.config.JobSecret(event.Secret)
		case event.Offset < *next || event.Offset > maxOffset:
			return Exit{}, fault.New(fault.NotFound, "its runner sent output out of order")
		default:
			out.Receive(event.Stderr, event.Offset, event.Data)
			*next = event.Offset + int64(len(event.Data))
		}
	}
}

// runner returns the runner that has the job. It connects only for a job that can outlive a link.
func (j Job) runner(ctx context.Context) (_ *Runner, err error) {
	current := j.Link.connected()
	if current == nil && j.DetachGrace > 0 && ctx.Err() == nil {
		if current, err = j.Link.Runner(ctx); err != nil {
			return nil, err
		}
	}
	return j.runnerBehind(ctx, current)
}

// runnerBehind returns the job's runner, given the link's current one or nil.
func (j Job) runnerBehind(ctx context.Context, current *Runner) (*Runner, error) {
	switch {
	case current != nil && current.Info.Address.Name == j.Runner.Name:
		return current, nil
	case current == nil || j.DetachGrace == 0:
		return nil, fault.New(fault.NotFound, "the job ended with its link")
	}
	return j.Link.earlierRunner(ctx, current, j.Runner)
}

// End returns once every process of the job is gone. They get SIGTERM, and after grace SIGKILL.
func (j Job) End(ctx context.Context, grace time.Duration) error {
	r, err := j.runner(ctx)
	if err == nil {
		_, err = r.ask(ctx, wire.Request{Release: &wire.Release{Job: j.ID, End: true, Grace: grace}}, nil)
	} else if isGone(err) && j.DetachGrace > 0 && ctx.Err() == nil {
		return nil // The current runner has ended what the job's own left.
	}
	return err
}

// Forget has the runner drop the job, and leaves its processes running.
func (j Job) Forget() { j.release(wire.Release{}) }

// release starts no runner. Without one it does nothing, since the next spares only the jobs that the gateway still has.
func (j Job) release(request wire.Release) {
	ctx, cancel := context.WithTimeout(context.Background(), setupTimeout)
	defer cancel()
	j.Link.Await(ctx)
	if r, err := j.runnerBehind(ctx, j.Link.connected()); err == nil {
		request.Job, request.Forget = j.ID, true
		r.notify(wire.Request{Release: &request})
	}
}
