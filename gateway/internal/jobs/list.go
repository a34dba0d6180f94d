package jobs

import (
	"fmt"
	"slices"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
)

// A Summary says whose a job is, what it runs and how it stands.
type Summary struct {
	Job     string    `json:"job"`
	Client  string    `json:"client"`
	Command string    `json:"command"`
	Started time.Time `json:"started"`
	Running bool      `json:"running"`
	// ExitCode is nil while the job runs.
	ExitCode *int `json:"exit_code,omitempty"`
	TimedOut bool `json:"timed_out,omitempty"`
	Lost     bool `json:"lost,omitempty"`
}

// State says in a few words how the job stands.
func (s Summary) State() string {
	switch {
	case s.ExitCode == nil:
		return "running"
	case s.Lost:
		return "lost"
	case s.TimedOut:
		return "timed out"
	}
	return fmt.Sprint("exit code ", *s.ExitCode)
}

// Summary takes none of the job's output.
func (j *Job) Summary() Summary {
	s := Summary{Job: j.ID, Client: j.client, Command: j.Command, Started: j.StartTime.UTC(), Running: !isClosed(j.done)}
	if !s.Running {
		s.ExitCode, s.TimedOut = new(j.exit.Code), j.exit.TimedOut
		if s.Lost = j.failure != nil; s.Lost {
			s.ExitCode = new(fault.ExitFailed)
		}
	}
	return s
}

// All returns every client's jobs that run or can still be read, oldest first.
func (t *Table) All() (all []*Job) {
	now := t.Clock.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.finished {
		if now.Before(f.expires) {
			all = append(all, f.Job)
		}
	}
	for _, j := range t.running {
		if isClosed(j.started) {
			all = append(all, j)
		}
	}
	slices.SortStableFunc(all, func(a, b *Job) int { return a.StartTime.Compare(b.StartTime) })
	return all
}
