package gateway

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/fault"
)

const (
	// jobRetention is how long a finished job stays readable.
	jobRetention = time.Hour
	// finishedPerRunning times limits.max_jobs is how many finished jobs a client keeps.
	finishedPerRunning = 4
)

// jobs are those of one sandbox. The zero value has none.
type jobs struct {
	mu       sync.Mutex
	running  []*job        // guarded by mu
	finished []finishedJob // oldest first; guarded by mu
	closed   bool          // guarded by mu
}

type finishedJob struct {
	*job
	expires time.Time
	timer   clockwork.Timer
}

// add gives j its id, unless its client already runs most jobs.
func (t *jobs) add(j *job, most int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return fault.New(fault.Unreachable, "nothing ran: the sandbox is closing")
	}
	if own := t.runningIDs(j.client); len(own) >= most {
		return fault.New(fault.TooMany, "nothing ran: you have %d jobs running here, which is limits.max_jobs. Wait for one, or end one with %s: %s", len(own), toolJobStop, strings.Join(own, ", "))
	}
	j.id = "job-" + strings.ToLower(rand.Text()[:10])
	t.running = append(t.running, j)
	return nil
}

// endUnlisted ends the jobs of the clients that r does not have.
func (t *jobs) endUnlisted(r *roster) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.running {
		if _, listed := r.byName[j.client]; !listed {
			j.cancel(clientRemoved(j.client))
		}
	}
}

func (t *jobs) runningIDs(client string) (ids []string) {
	for _, j := range t.running {
		if j.client == client {
			ids = append(ids, j.id)
		}
	}
	return ids
}

// find treats another client's job as one that does not exist.
func (t *jobs) find(client, id string, now time.Time) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.running {
		if j.client == client && j.id == id && isClosed(j.started) {
			return j, nil
		}
	}
	for _, f := range t.finished {
		if f.client == client && f.id == id && now.Before(f.expires) {
			return f.job, nil
		}
	}
	hint := "You have none running here"
	if own := t.runningIDs(client); len(own) > 0 {
		hint = "Your running jobs are " + strings.Join(own, ", ")
	}
	return nil, fault.New(fault.NotFound, "you have no job %.80q in this sandbox. A job is forgotten an hour after its end, when many newer ones have ended, when the sandbox's settings change, or when the gateway restarts. %s", id, hint)
}

// finish keeps j, if it ever started, as one of at most most finished jobs of its client.
func (t *jobs) finish(j *job, clock clockwork.Clock, most int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer j.markDone()
	t.running = slices.DeleteFunc(t.running, func(other *job) bool { return other == j })
	if t.closed || !isClosed(j.started) {
		return
	}
	own := slices.DeleteFunc(slices.Clone(t.finished), func(f finishedJob) bool { return f.client != j.client })
	if len(own) >= most {
		// The oldest goes, but one that has been read goes before any that has not.
		read := slices.IndexFunc(own, func(f finishedJob) bool {
			n, _ := f.unread()
			return n == 0
		})
		t.forget(own[max(read, 0)].job)
	}
	t.finished = append(t.finished, finishedJob{job: j, expires: clock.Now().Add(jobRetention), timer: clock.AfterFunc(jobRetention, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.forget(j)
	})})
}

// forget needs mu held. What the job left running lives on, as after any command.
func (t *jobs) forget(j *job) {
	if i := slices.IndexFunc(t.finished, func(f finishedJob) bool { return f.job == j }); i >= 0 {
		t.finished[i].timer.Stop()
		t.finished = slices.Delete(t.finished, i, i+1)
		go j.tree.Forget()
	}
}

// close ends every job and waits for that.
func (t *jobs) close() {
	t.mu.Lock()
	running := t.running
	for _, f := range t.finished {
		f.timer.Stop()
	}
	t.running, t.finished, t.closed = nil, nil, true
	t.mu.Unlock()
	for _, j := range running {
		j.cancel(fault.New(fault.Unreachable, "the sandbox was closed"))
	}
	for _, j := range running {
		<-j.done
	}
}
