package jobs

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/state"
)

const (
	// linger is how long a read that has output waits for more, or for the job's end.
	linger = time.Second
	// stopTimeout bounds the wait for a runner, which needs 5 s at worst beyond the grace, to end a job.
	stopTimeout = 20 * time.Second
)

// Processes are those that a job started in its sandbox, as a [link.Job] holds them.
type Processes interface {
	// End returns once all of them are gone. They get SIGTERM, and after grace SIGKILL.
	End(ctx context.Context, grace time.Duration) error
	// Forget leaves them running, and lets the runner stop tracking them.
	Forget()
}

// A Job is a command that outlives the call that started it.
type Job struct {
	ID string
	// Render, if it is set before the job starts, has Read give what a terminal would show.
	Render bool
	// Command, with its secrets hidden, and StartTime are for listings. They are set before the job starts.
	Command   string
	StartTime time.Time

	client string
	table  *Table
	cancel context.CancelCauseFunc
	// started is closed once processes is set, and done once exit and failure are.
	started, done chan struct{}
	processes     Processes
	exit          link.Exit
	failure       error
	lastLine      atomic.Pointer[string]

	mu             sync.Mutex
	stdout, stderr *backlog.Buffer // guarded by mu
	written        chan struct{}   // guarded by mu; closed and replaced by each write
	read           Cursor          // guarded by mu; the furthest that a read has got
	saved          *state.Job      // guarded by mu; nil unless the job can outlive the gateway
}

// Started tells the job that its command's process exists.
func (j *Job) Started(p Processes) {
	if !isClosed(j.started) { // A runner is not trusted to say it only once.
		j.processes = p
		close(j.started)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// NoteLost tells the job's reader why it was lost.
func (j *Job) NoteLost(why error) {
	_, _ = io.WriteString(j.Notices(), "sandgate: the job was lost: "+fault.From(why).Message+"\n")
}

// NoteAtEnd has line follow the job's stderr, if the job is still running.
func (j *Job) NoteAtEnd(line string) { j.lastLine.Store(&line) }

// Wait returns at the first of these: the job ends, enough bytes are unread, a
// second has passed since any were, or timeout has passed. from is as for [Job.Read].
func (j *Job) Wait(ctx context.Context, from *Cursor, timeout time.Duration, enough int) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var lingered <-chan time.Time
	for {
		n, written := j.unread(from)
		if n >= enough {
			return
		}
		if n > 0 && lingered == nil {
			lingered = time.After(linger)
		}
		select {
		case <-written:
			continue
		case <-lingered:
		case <-j.done:
		case <-ctx.Done():
		}
		return
	}
}

// Stop returns once the job's processes are gone. It goes on if ctx ends.
func (j *Job) Stop(ctx context.Context, grace time.Duration) {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), grace+stopTimeout, errors.New("the sandbox does not answer"))
	defer cancel()
	err := j.processes.End(ctx, grace)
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
	_, _ = io.WriteString(j.Notices(), "sandgate: the job's runner is out of reach, so it could not confirm that every process is gone\n")
}

// A Report is a job's new output, and how the job stands.
type Report struct {
	Job     string `json:"job"`
	Output  string `json:"output"`
	Error   string `json:"error"`
	Running bool   `json:"running"`
	// ExitCode is nil while the job runs.
	ExitCode    *int `json:"exit_code,omitempty"`
	UnreadBytes int  `json:"unread_bytes,omitempty"`
	Truncated   bool `json:"truncated,omitempty"`
	TimedOut    bool `json:"timed_out,omitempty"`
	Lost        bool `json:"lost,omitempty"`
	// Cursor is where the next read begins.
	Cursor string `json:"cursor"`
	// Reason says why a job was lost.
	Reason string `json:"reason,omitempty"`
}
