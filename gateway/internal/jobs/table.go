// Package jobs owns a sandbox's background jobs and their unread output.
package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/state"
)

const (
	// retention is how long a finished job stays readable.
	retention = time.Hour
	// A client keeps this many finished jobs for each one that it may have running.
	finishedPerRunning = 4
)

// A Table holds the jobs of one sandbox. It is safe for concurrent use.
type Table struct {
	Clock clockwork.Clock
	// Masker hides secrets in the jobs' output as it is read.
	Masker mask.Masker
	// Save replaces the jobs in the state directory.
	Save func([]state.Job)

	// saving is held from listing the jobs until they are saved.
	saving sync.Mutex

	mu       sync.Mutex
	running  []*Job        // guarded by mu
	finished []finishedJob // guarded by mu; oldest first
	closed   bool          // guarded by mu
}

type finishedJob struct {
	*Job
	expires time.Time
	timer   clockwork.Timer
}

func (t *Table) newJob(id, client string, limits config.Limits) *Job {
	return &Job{
		ID: id, client: client, table: t,
		started: make(chan struct{}), done: make(chan struct{}), written: make(chan struct{}),
		stdout: backlog.New(limits.JobBufferBytes), stderr: backlog.New(limits.JobBufferBytes),
	}
}

// Add returns a job of client's that is yet to be started, unless the client has too many.
func (t *Table) Add(ctx context.Context, client string, limits config.Limits) (_ *Job, jobCtx context.Context, _ error) {
	j := t.newJob("job-"+strings.ToLower(rand.Text()[:10]), client, limits)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, nil, fault.New(fault.Unreachable, "nothing ran: the sandbox is closing")
	}
	if own := t.runningIDs(client); len(own) >= limits.MaxJobs {
		return nil, nil, fault.New(fault.TooMany, "nothing ran: you have %d jobs running here, which is limits.max_jobs. Wait for one, or end one with sandbox_job_stop: %s", len(own), strings.Join(own, ", "))
	}
	jobCtx, j.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	t.running = append(t.running, j)
	return j, jobCtx, nil
}

// Start calls run in the background, and returns once that has called j.Started.
// If run returns first, or ctx ends first, the job is forgotten and the error says why.
func (t *Table) Start(ctx context.Context, j *Job, limits config.Limits, run func() (link.Exit, error)) error {
	go t.run(j, limits, run)
	select {
	case <-j.started:
	case <-j.done:
	case <-ctx.Done():
		j.cancel(context.Cause(ctx)) // Nobody will learn its id.
		return context.Cause(ctx)
	}
	if !isClosed(j.started) {
		return cmp.Or(j.failure, error(fault.New(fault.Unreachable, "the sandbox's runner did not report the job's start. The outcome is unknown")))
	}
	return nil
}

func (t *Table) run(j *Job, limits config.Limits, run func() (link.Exit, error)) {
	defer j.cancel(nil)
	j.exit, j.failure = run()
	if line := j.lastLine.Load(); line != nil {
		_, _ = io.WriteString(j.Notices(), *line+"\n")
	}
	t.finish(j, finishedPerRunning*limits.MaxJobs)
	t.save(j)
	close(j.done)
}

func (t *Table) runningIDs(client string) (ids []string) {
	for _, j := range t.running {
		if j.client == client {
			ids = append(ids, j.ID)
		}
	}
	return ids
}

// Find returns one of client's jobs. Another client's looks like one that does not exist.
func (t *Table) Find(client, id string) (*Job, error) {
	now := t.Clock.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.running {
		if j.client == client && j.ID == id && isClosed(j.started) {
			return j, nil
		}
	}
	for _, f := range t.finished {
		if f.client == client && f.ID == id && now.Before(f.expires) {
			return f.Job, nil
		}
	}
	hint := "You have none running here"
	if own := t.runningIDs(client); len(own) > 0 {
		hint = "Your running jobs are " + strings.Join(own, ", ")
	}
	return nil, fault.New(fault.NotFound, "you have no job %.80q in this sandbox. A job is forgotten an hour after its end, when many newer ones have ended, or when it ends with the gateway. %s", id, hint)
}

// finish keeps j, if it ever started, among the last maxFinished jobs of its client.
func (t *Table) finish(j *Job, maxFinished int) {
	keepFor := retention
	if saved, _ := j.snapshot(); !saved.Ended.IsZero() {
		keepFor -= t.Clock.Since(saved.Ended)
	}
	f := finishedJob{j, t.Clock.Now().Add(keepFor), t.Clock.AfterFunc(keepFor, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.forget(j)
	})}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = slices.DeleteFunc(t.running, func(other *Job) bool { return other == j })
	if t.closed || !isClosed(j.started) {
		f.timer.Stop()
		return
	}
	own := slices.DeleteFunc(slices.Clone(t.finished), func(f finishedJob) bool { return f.client != j.client })
	if len(own) >= maxFinished {
		// The oldest goes, but one that has been read goes before any that has not.
		read := slices.IndexFunc(own, func(f finishedJob) bool {
			n, _ := f.unread(nil)
			return n == 0
		})
		t.forget(own[max(read, 0)].Job)
	}
	t.finished = append(t.finished, f)
}

// forget needs mu held. What the job left running lives on, as after any command.
func (t *Table) forget(j *Job) {
	if i := slices.IndexFunc(t.finished, func(f finishedJob) bool { return f.Job == j }); i >= 0 {
		t.finished[i].timer.Stop()
		t.finished = slices.Delete(t.finished, i, i+1)
		go j.processes.Forget()
	}
}

// Cancel ends, without waiting, each running job for whose client why returns an error.
func (t *Table) Cancel(why func(client string) error) {
	t.mu.Lock()
	running := slices.Clone(t.running)
	t.mu.Unlock()
	for _, j := range running {
		if err := why(j.client); err != nil {
			j.cancel(err)
		}
	}
}

// Close ends every job and waits for that.
func (t *Table) Close() { t.close(false) }

// Detach is Close, but leaves the saved jobs as they are. It reports whether there are any.
func (t *Table) Detach() bool { return t.close(true) }

func (t *Table) close(keep bool) (kept bool) {
	t.saving.Lock()
	t.mu.Lock()
	running, finished, saved := t.running, t.finished, t.savedJobs()
	t.running, t.finished, t.closed = nil, nil, true
	t.mu.Unlock()
	if len(saved) > 0 && keep {
		t.Save(saved)
	} else if len(saved) > 0 {
		t.Save(nil)
	}
	t.saving.Unlock()
	for _, f := range finished {
		f.timer.Stop()
	}
	for _, j := range running {
		if _, isSaved := j.snapshot(); isSaved && keep {
			j.cancel(link.ErrDetached)
		} else {
			j.cancel(fault.New(fault.Unreachable, "the sandbox was closed"))
		}
	}
	for _, j := range running {
		<-j.done
	}
	return keep && len(saved) > 0
}
