package jobs

// This file keeps the jobs that can outlive the gateway in the state directory.

import (
	"context"
	"slices"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/state"
)

// Keep saves a job that is about to start, and from then on how far it has been read and how it ended.
func (j *Job) Keep(saved state.Job) {
	saved.ID, saved.Client, saved.Started, saved.Render = j.ID, j.client, j.StartTime.UTC(), j.Render
	j.mu.Lock()
	j.saved = &saved
	j.mu.Unlock()
	j.table.save(j)
}

// Restore adds a job that an earlier gateway saved, unless it has expired, and calls follow in the background.
func (t *Table) Restore(saved state.Job, p Processes, limits config.Limits, follow func(context.Context, *Job) (link.Exit, error)) {
	if !saved.Ended.IsZero() && t.Clock.Since(saved.Ended) >= retention {
		return
	}
	j := t.newJob(saved.ID, saved.Client, limits)
	j.Render, j.saved, j.read = saved.Render, &saved, Cursor{saved.StdoutRead, saved.StderrRead}
	j.Command, j.StartTime = saved.Command, saved.Started
	j.Started(p)
	var ctx context.Context
	ctx, j.cancel = context.WithCancelCause(context.Background())
	t.mu.Lock()
	t.running = append(t.running, j)
	t.mu.Unlock()
	go t.run(j, limits, func() (link.Exit, error) { return follow(ctx, j) })
}

// IDs lists the started jobs that are running, and those together with the finished ones that were not lost.
func (t *Table) IDs() (running, known []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.running {
		if isClosed(j.started) {
			running = append(running, j.ID)
		}
	}
	known = slices.Clone(running)
	for _, f := range t.finished {
		if f.failure == nil {
			known = append(known, f.ID)
		}
	}
	return running, known
}

// save writes the saved jobs anew, if changed is one of them.
func (t *Table) save(changed *Job) {
	if _, ok := changed.snapshot(); !ok {
		return
	}
	t.saving.Lock()
	defer t.saving.Unlock()
	t.mu.Lock()
	all, closed := t.savedJobs(), t.closed
	t.mu.Unlock()
	if !closed {
		t.Save(all)
	}
}

// savedJobs needs mu held.
func (t *Table) savedJobs() (all []state.Job) {
	for _, f := range t.finished {
		if saved, ok := f.snapshot(); ok && f.failure == nil {
			saved.Ended, saved.ExitCode, saved.TimedOut = f.expires.Add(-retention), f.exit.Code, f.exit.TimedOut
			all = append(all, saved)
		}
	}
	for _, j := range t.running {
		if saved, ok := j.snapshot(); ok {
			all = append(all, saved)
		}
	}
	return all
}

func (j *Job) snapshot() (saved state.Job, ok bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.saved == nil {
		return saved, false
	}
	saved = *j.saved
	saved.StdoutRead, saved.StderrRead = j.read.stdout, j.read.stderr
	return saved, true
}
