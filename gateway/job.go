package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
)

const (
	// jobLinger is how long a read that has output waits for more, or for the job's end.
	jobLinger = time.Second
	// stopPatience bounds the wait for a runner, which needs 5 s at worst, to end a job.
	stopPatience = 20 * time.Second
)

// A job is a command that outlives the call that started it.
type job struct {
	id, client string
	cancel     context.CancelCauseFunc
	// started is closed once tree is set, and done once exit and failure are.
	started, done chan struct{}
	tree          link.Tree
	exit          Exit
	failure       error

	mu             sync.Mutex
	stdout, stderr *backlog.Buffer // guarded by mu
	// written is closed and replaced by each write; guarded by mu.
	written chan struct{}
}

// startJob has run take cmd through the pipeline, and returns once its process
// exists. Until then, a failure is the call's own and the caller can give up.
func (a *Access) startJob(ctx context.Context, cmd command, run func(context.Context, command) (Exit, error)) (Result, error) {
	g, s := a.caller.gateway, a.sandbox
	limits := g.Limits()
	jobCtx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	j := &job{
		client: a.caller.Name(), cancel: cancel, started: make(chan struct{}), done: make(chan struct{}), written: make(chan struct{}),
		stdout: backlog.New(limits.JobBufferBytes), stderr: backlog.New(limits.JobBufferBytes),
	}
	if err := s.jobs.add(j, limits.MaxJobs); err != nil {
		cancel(nil)
		return nil, err
	}
	stdout, stderr := s.secrets.Writer(jobWriter{j, j.stdout}), s.secrets.Writer(jobWriter{j, j.stderr})
	lines := &lineEnder{w: stderr}
	cmd.job, cmd.stdout, cmd.stderr = j.id, stdout, lines
	cmd.started = func(tree link.Tree) {
		if !isClosed(j.started) { // A runner is not trusted to say it only once.
			j.tree = tree
			close(j.started)
		}
	}
	go func() {
		defer cancel(nil)
		if j.exit, j.failure = run(jobCtx, cmd); j.failure != nil {
			j.exit = Exit{Code: fault.ExitFailed}
			_ = lines.line("sandgate: the job was lost: " + fault.From(j.failure).Message)
		}
		_, _ = stdout.Flush(), stderr.Flush() // A jobWriter never fails.
		s.jobs.finish(j, g.clock, finishedPerRunning*limits.MaxJobs)
	}()
	select {
	case <-j.started:
	case <-j.done:
	case <-ctx.Done():
		// Nobody will learn its id.
		cancel(context.Cause(ctx))
		return nil, context.Cause(ctx)
	}
	if !isClosed(j.started) {
		return nil, cmp.Or(j.failure, error(fault.New(fault.Unreachable, "the sandbox's runner did not report the job's start. The outcome is unknown")))
	}
	return jobResult{Job: j.id, Running: true, fresh: true}, nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A jobWriter never holds its command up.
type jobWriter struct {
	job *job
	to  *backlog.Buffer
}

func (w jobWriter) Write(p []byte) (int, error) {
	w.job.mu.Lock()
	defer w.job.mu.Unlock()
	w.to.Add(p)
	close(w.job.written)
	w.job.written = make(chan struct{})
	return len(p), nil
}

func (j *job) markDone() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stdout.Close()
	j.stderr.Close()
	close(j.done)
}

// unread returns the size of the fuller stream, and a channel that the next write closes.
func (j *job) unread() (int, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return max(j.stdout.Len(), j.stderr.Len()), j.written
}

// await returns at the job's end, when full bytes are unread, jobLinger after
// any are, or after wait.
func (j *job) await(ctx context.Context, wait time.Duration, full int) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var linger <-chan time.Time
	for {
		n, written := j.unread()
		if n >= full {
			return
		}
		if n > 0 && linger == nil {
			linger = time.After(jobLinger)
		}
		select {
		case <-written:
		case <-linger:
			return
		case <-j.done:
			return
		case <-ctx.Done():
			return
		}
	}
}

// stop returns once the job's processes are gone. It goes on if the caller leaves.
func (j *job) stop(ctx context.Context) {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), stopPatience, errors.New("the sandbox does not answer"))
	defer cancel()
	err := j.tree.End(ctx)
	if err == nil {
		select {
		case <-j.done:
			return
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	j.cancel(err)
	<-j.done
	_, _ = jobWriter{j, j.stderr}.Write([]byte("sandgate: the job's runner is out of reach, so it could not confirm that every process is gone\n"))
}

// read takes up to chars characters of each stream, unless its caller has gone.
func (j *job) read(ctx context.Context, chars int) (Result, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	r := jobResult{Job: j.id, Running: !isClosed(j.done)}
	r.Output, r.Error = r.take(j.stdout, chars), r.take(j.stderr, chars)
	r.UnreadBytes = j.stdout.Len() + j.stderr.Len()
	if !r.Running {
		r.ExitCode, r.TimedOut, r.Lost = &j.exit.Code, j.exit.TimedOut, j.failure != nil
	}
	return r, nil
}
