package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/screen"
)

const (
	// linger is how long a read that has output waits for more, or for the job's end.
	linger = time.Second
	// stopTimeout bounds the wait for a runner, which needs 5 s at worst beyond the grace, to end a job.
	stopTimeout = 20 * time.Second
)

// Processes are those that a job started in its sandbox, as a [link.Tree] holds them.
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
	cancel context.CancelCauseFunc
	// started is closed once processes is set, and done once exit and failure are.
	started, done chan struct{}
	processes     Processes
	exit          link.Exit
	failure       error

	mu             sync.Mutex
	stdout, stderr *backlog.Buffer // guarded by mu
	written        chan struct{}   // guarded by mu; closed and replaced by each write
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

// Writers returns where the command's output goes. They never block or fail.
func (j *Job) Writers() (stdout, stderr io.Writer) { return writer{j, j.stdout}, writer{j, j.stderr} }

type writer struct {
	job *Job
	to  *backlog.Buffer
}

func (w writer) Write(p []byte) (int, error) {
	w.job.mu.Lock()
	defer w.job.mu.Unlock()
	w.to.Add(p)
	close(w.job.written)
	w.job.written = make(chan struct{})
	return len(p), nil
}

func (j *Job) markDone() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stdout.Close()
	j.stderr.Close()
	close(j.done)
}

// unread returns the size of the fuller stream, and a channel that the next write closes.
func (j *Job) unread() (int, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return max(j.stdout.Len(), j.stderr.Len()), j.written
}

// Wait returns at the first of these: the job ends, enough bytes are unread, a
// second has passed since any were, or timeout has passed.
func (j *Job) Wait(ctx context.Context, timeout time.Duration, enough int) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var lingered <-chan time.Time
	for {
		n, written := j.unread()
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
	_, _ = io.WriteString(writer{j, j.stderr}, "sandgate: the job's runner is out of reach, so it could not confirm that every process is gone\n")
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
	// Reason says why a job was lost.
	Reason string `json:"reason,omitempty"`
}

// Read takes up to chars characters from each stream.
func (j *Job) Read(chars int) Report {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := Report{Job: j.ID, Running: !isClosed(j.done)}
	take := func(stream *backlog.Buffer) string {
		text, dropped := stream.Take(chars)
		if j.Render {
			text = render(text, stream, chars)
		}
		if dropped == 0 {
			return text
		}
		r.Truncated = true
		return fmt.Sprintf("[sandgate: %d bytes dropped here; read more often, or send the output to a file]\n%s", dropped, text)
	}
	r.Output, r.Error = take(j.stdout), take(j.stderr)
	r.UnreadBytes = j.stdout.Len() + j.stderr.Len()
	if !r.Running {
		r.ExitCode, r.TimedOut = &j.exit.Code, j.exit.TimedOut
		if r.Lost = j.failure != nil; r.Lost {
			r.ExitCode, r.Reason = new(fault.ExitFailed), fault.From(j.failure).Message
		}
	}
	return r
}

// render returns what a terminal would show of text. It takes more from stream
// while that leaves a useful amount of room within chars characters.
func render(text string, stream *backlog.Buffer, chars int) string {
	const minRoom = 256
	var shown bytes.Buffer
	w := screen.NewWriter(&shown)
	for text != "" {
		_, _ = io.WriteString(w, text) // A bytes.Buffer takes everything.
		room := chars - utf8.RuneCount(shown.Bytes()) - utf8.RuneCount(w.Pending())
		if room < minRoom {
			break
		}
		text, _ = stream.Take(room)
	}
	_ = w.Flush()
	return shown.String()
}
