package jobs

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/screen"
)

// A Cursor is a place in a job's output. It counts bytes as the command wrote them, before masking
// or rendering, so it means the same to the runner and to every later gateway.
type Cursor struct{ stdout, stderr int64 }

func (c Cursor) String() string { return fmt.Sprintf("%d:%d", c.stdout, c.stderr) }

// ParseCursor reads what [Cursor.String] gave. It returns nil for the empty text.
func ParseCursor(text string) (*Cursor, error) {
	if text == "" {
		return nil, nil
	}
	var c Cursor
	if _, err := fmt.Sscanf(text, "%d:%d", &c.stdout, &c.stderr); err != nil || c.stdout < 0 || c.stderr < 0 || c.String() != text {
		return nil, fault.New(fault.BadInput, "cursor must be one that an earlier result for this job had, not %.80q", text)
	}
	return &c, nil
}

// A reader takes masked text from one stream of a job. It is valid while the stream does not change.
type reader struct {
	stream *backlog.Buffer
	masker mask.Masker
	// at is the offset of the next byte to take. The bytes from ready on are held back, since
	// they may be the start of a character or of a secret.
	at, ready int64
	// dropped counts the bytes before at that were asked for, and are no longer kept.
	dropped int64
}

func newReader(stream *backlog.Buffer, masker mask.Masker, at int64, ended bool) *reader {
	kept := stream.Bytes()
	r := &reader{stream: stream, masker: masker, at: at, ready: stream.End()}
	if !ended {
		r.ready = stream.Start() + int64(min(backlog.CompleteLen(kept), masker.Settled(kept)))
	}
	if at < stream.Start() {
		skip := masker.Remnant(kept)
		for end := min(skip+utf8.UTFMax-1, len(kept)); skip < end && !utf8.RuneStart(kept[skip]); {
			skip++
		}
		r.at = stream.Start() + int64(skip)
		r.dropped = r.at - at
	}
	return r
}

// unread is the number of bytes that can be taken now.
func (r *reader) unread() int { return int(max(0, r.ready-r.at)) }

// take returns up to chars characters, as UTF-8.
func (r *reader) take(chars int) string {
	if r.unread() == 0 {
		return ""
	}
	kept, from := r.stream.Bytes(), int(r.at-r.stream.Start())
	until, ready := from, from+r.unread()
	for ; chars > 0 && until < ready; chars-- {
		_, size := utf8.DecodeRune(kept[until:ready])
		until += size
	}
	text, reached := r.masker.Part(kept, from, until)
	r.at += int64(reached - from)
	return strings.ToValidUTF8(text, "\uFFFD")
}

// render returns what a terminal would show of the next text. It goes on taking
// while that leaves a useful amount of room within chars characters.
func (r *reader) render(chars int) string {
	const minRoom = 256
	var shown bytes.Buffer
	w := screen.NewWriter(&shown)
	for text := r.take(chars); text != ""; {
		_, _ = io.WriteString(w, text) // A bytes.Buffer takes everything.
		room := chars - utf8.RuneCount(shown.Bytes()) - utf8.RuneCount(w.Pending())
		if room < minRoom {
			break
		}
		text = r.take(room)
	}
	_ = w.Flush()
	return shown.String()
}

// Received implements [link.JobOutput].
func (j *Job) Received() (stdout, stderr int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.stdout.End(), j.stderr.End()
}

// Receive implements [link.JobOutput].
func (j *Job) Receive(stderr bool, offset int64, data []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	stream := j.stdout
	if stderr {
		stream = j.stderr
	}
	stream.SkipTo(offset)
	j.add(stream, data)
}

// add needs mu held.
func (j *Job) add(stream *backlog.Buffer, data []byte) {
	stream.Add(data)
	close(j.written)
	j.written = make(chan struct{})
}

// Notices returns a writer for whole lines of the gateway's own, which go to the job's stderr. To keep
// offsets the same as the runner's, write them only before [Job.Preface] or after the command's end.
func (j *Job) Notices() io.Writer { return noticeWriter{j} }

type noticeWriter struct{ job *Job }

func (w noticeWriter) Write(lines []byte) (int, error) {
	j := w.job
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stderr.SkipTo(j.read.stderr) // An earlier gateway may have had more of it.
	if j.stderr.MidLine() {
		j.stderr.Add([]byte("\n"))
	}
	j.add(j.stderr, lines)
	return len(lines), nil
}

// Preface returns the notices that were written before the job starts, for its runner to begin stderr with.
func (j *Job) Preface() []byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append(make([]byte, j.stderr.Start()), j.stderr.Bytes()...)
}

// readers returns a reader of each stream, at from or else where the last read ended. It needs mu held.
func (j *Job) readers(from *Cursor) (stdout, stderr *reader) {
	if from == nil {
		from = &j.read
	}
	ended := isClosed(j.done)
	return newReader(j.stdout, j.table.Masker, from.stdout, ended), newReader(j.stderr, j.table.Masker, from.stderr, ended)
}

// unread returns the size of the fuller stream, and a channel that the next write closes.
func (j *Job) unread(from *Cursor) (int, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	stdout, stderr := j.readers(from)
	return max(stdout.unread(), stderr.unread()), j.written
}

// Read takes up to chars characters from each stream, with the secrets hidden.
// It begins at from or, if that is nil, where the last read ended.
func (j *Job) Read(from *Cursor, chars int) Report {
	r, moved := j.report(from, chars)
	if moved {
		j.table.save(j)
	}
	return r
}

func (j *Job) report(from *Cursor, chars int) (r Report, moved bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r = Report{Job: j.ID, Running: !isClosed(j.done)}
	take := func(stream *reader, read *int64) (text string) {
		if j.Render {
			text = stream.render(chars)
		} else {
			text = stream.take(chars)
		}
		if stream.at > *read && stream.at <= stream.stream.End() {
			*read, moved = stream.at, true
		}
		if stream.dropped == 0 {
			return text
		}
		r.Truncated = true
		return fmt.Sprintf("[sandgate: %d bytes dropped here; read more often, or send the output to a file]\n%s", stream.dropped, text)
	}
	stdout, stderr := j.readers(from)
	r.Output, r.Error = take(stdout, &j.read.stdout), take(stderr, &j.read.stderr)
	r.UnreadBytes, r.Cursor = stdout.unread()+stderr.unread(), Cursor{stdout.at, stderr.at}.String()
	if !r.Running {
		r.ExitCode, r.TimedOut = &j.exit.Code, j.exit.TimedOut
		if r.Lost = j.failure != nil; r.Lost {
			r.ExitCode, r.Reason = new(fault.ExitFailed), j.table.Masker.Text(fault.From(j.failure).Message)
		}
	}
	return r, moved
}
