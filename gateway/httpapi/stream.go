package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"unicode/utf8"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

const ndjson = "application/x-ndjson"

type chunkLine struct {
	Type   string `json:"type"`
	Stream string `json:"stream"`
	Data   string `json:"data"`
	// Exact is set only where Data cannot hold the bytes.
	Exact []byte `json:"data_base64,omitempty"`
}

type resultLine struct {
	Type     string     `json:"type"`
	ExitCode int        `json:"exit_code"`
	TimedOut bool       `json:"timed_out,omitempty"`
	Error    string     `json:"error,omitempty"`
	Code     fault.Code `json:"code,omitempty"`
}

// streamOutput sends what run writes, and then its result. It returns an error only if it has sent nothing.
func streamOutput(ctx context.Context, reply *ndjsonWriter, run func(stdout, stderr io.Writer) (gateway.Exit, error)) error {
	stdout := &chunkWriter{reply: reply, stream: "stdout"}
	stderr := &chunkWriter{reply: reply, stream: "stderr"}
	exit, err := run(stdout, stderr)
	// From here on a write fails only if the caller has left.
	_ = stdout.send(stdout.partial)
	_ = stderr.send(stderr.partial)
	result := resultLine{Type: "result", ExitCode: exit.Code, TimedOut: exit.TimedOut}
	if err != nil {
		if reply.closeIfUnused() {
			return err
		}
		failure := faultOf(ctx, err)
		result = resultLine{Type: "result", ExitCode: fault.ExitFailed, Error: failure.Message, Code: failure.Code}
	}
	reply.end(result)
	return nil
}

// An ndjsonWriter writes a reply as lines of JSON. It sends status 200 only with
// the first line, so that a failure before then can still have its own status.
type ndjsonWriter struct {
	w http.ResponseWriter

	mu      sync.Mutex
	encoder *json.Encoder // nil until the first line
	closed  bool
}

// write sends line at once.
func (l *ndjsonWriter) write(line any) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.encode(line); err != nil {
		return err
	}
	return http.NewResponseController(l.w).Flush()
}

// writeEncoded is write for a line that is already JSON, with its newline.
func (l *ndjsonWriter) writeEncoded(line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.begin(); err != nil {
		return err
	}
	if _, err := l.w.Write(line); err != nil {
		return err
	}
	return http.NewResponseController(l.w).Flush()
}

// end writes the last line, which fails only if the caller has left.
func (l *ndjsonWriter) end(line any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.encode(line)
	l.closed = true
}

// closeIfUnused reports whether no line has been written, and if so lets none follow.
func (l *ndjsonWriter) closeIfUnused() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = l.encoder == nil
	return l.closed
}

func (l *ndjsonWriter) encode(line any) error {
	if err := l.begin(); err != nil {
		return err
	}
	return l.encoder.Encode(line)
}

// begin prepares the reply for a line.
func (l *ndjsonWriter) begin() error {
	if l.closed {
		return io.ErrClosedPipe
	}
	if l.encoder == nil {
		l.w.Header().Set("Content-Type", ndjson)
		l.w.Header().Set("X-Accel-Buffering", "no")
		l.encoder = web.NewEncoder(l.w)
	}
	return nil
}

// A chunkWriter sends a command's stdout or stderr as chunk lines, and never splits a character.
type chunkWriter struct {
	reply   *ndjsonWriter
	stream  string
	partial []byte // the start of a character whose rest has yet to come
}

func (c *chunkWriter) Write(p []byte) (int, error) {
	data := p
	if len(c.partial) > 0 {
		c.partial = append(c.partial, p...)
		data = c.partial
	}
	whole := backlog.CompleteLen(data)
	if err := c.send(data[:whole]); err != nil {
		return 0, err
	}
	c.partial = append(c.partial[:0], data[whole:]...)
	return len(p), nil
}

func (c *chunkWriter) send(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if !utf8.Valid(data) {
		text := bytes.ToValidUTF8(data, []byte(string(utf8.RuneError)))
		return c.reply.write(chunkLine{Type: "chunk", Stream: c.stream, Data: string(text), Exact: data})
	}
	// Nearly all output is text, and encoding/json would take longer over it than the rest of its way does.
	line := lineBuffers.Get().(*[]byte)
	defer lineBuffers.Put(line)
	*line = append((*line)[:0], `{"type":"chunk","stream":"`+c.stream+`","data":"`...)
	*line = append(appendEscaped(*line, data), "\"}\n"...)
	return c.reply.writeEncoded(*line)
}

var lineBuffers = sync.Pool{New: func() any { return new([]byte) }}
