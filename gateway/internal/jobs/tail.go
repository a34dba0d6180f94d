package jobs

import (
	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/mask"
)

// A Tail is a job with the end of its output.
type Tail struct {
	Summary
	Output string `json:"output"`
	Error  string `json:"error"`
	// Truncated is set if earlier output is left out.
	Truncated bool `json:"truncated,omitempty"`
}

// Tail returns what a terminal would show of the last size bytes of each stream, with
// masker's secrets hidden. It takes no output from the job's owner.
func (j *Job) Tail(masker mask.Masker, size int) Tail {
	t := Tail{Summary: j.Summary()}
	last := func(stream *backlog.Buffer) string {
		from := max(0, stream.End()-int64(size))
		t.Truncated = t.Truncated || max(from, stream.Start()) > 0
		return newReader(stream, masker, from, !t.Running).render(size)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	t.Output, t.Error = last(j.stdout), last(j.stderr)
	return t
}
