package httpapi

import (
	"bytes"
	"encoding/json"
	"net/http"
	"unicode/utf8"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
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

func streamTool(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access, tool string, input []byte) error {
	reply := &lineReply{w: w}
	stdout := &chunker{reply: reply, stream: "stdout"}
	stderr := &chunker{reply: reply, stream: "stderr"}
	exit, err := sandbox.Stream(r.Context(), tool, input, stdout, stderr)
	// From here on a write fails only if the caller has left.
	_ = stdout.send(stdout.partial)
	_ = stderr.send(stderr.partial)
	result := resultLine{Type: "result", ExitCode: exit.Code, TimedOut: exit.TimedOut}
	if err != nil {
		if reply.encoder == nil {
			return err
		}
		failure := explain(r.Context(), err)
		result = resultLine{Type: "result", ExitCode: fault.ExitFailed, Error: failure.Message, Code: failure.Code}
	}
	_ = reply.write(result)
	return nil
}

// A lineReply commits to status 200 only with its first line, so that an
// earlier failure keeps its own status.
type lineReply struct {
	w       http.ResponseWriter
	encoder *json.Encoder // nil until the first line
}

func (l *lineReply) write(line any) error {
	if l.encoder == nil {
		l.w.Header().Set("Content-Type", ndjson)
		l.w.Header().Set("X-Accel-Buffering", "no")
		l.encoder = newEncoder(l.w)
	}
	return l.encoder.Encode(line)
}

// A chunker turns one stream's writes into lines that end between characters.
type chunker struct {
	reply   *lineReply
	stream  string
	partial []byte // the start of a character whose rest has yet to come
}

func (c *chunker) Write(p []byte) (int, error) {
	data := p
	if len(c.partial) > 0 {
		c.partial = append(c.partial, p...)
		data = c.partial
	}
	whole := wholeCharacters(data)
	if err := c.send(data[:whole]); err != nil {
		return 0, err
	}
	c.partial = append(c.partial[:0], data[whole:]...)
	return len(p), nil
}

func (c *chunker) send(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	line := chunkLine{Type: "chunk", Stream: c.stream}
	if !utf8.Valid(data) {
		line.Exact = data
		data = bytes.ToValidUTF8(data, []byte(string(utf8.RuneError)))
	}
	line.Data = string(data)
	if err := c.reply.write(line); err != nil {
		return err
	}
	return http.NewResponseController(c.reply.w).Flush()
}

// wholeCharacters returns the length of data without an unfinished last character.
func wholeCharacters(data []byte) int {
	for i := len(data) - 1; i >= 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) {
			if !utf8.FullRune(data[i:]) {
				return i
			}
			break
		}
	}
	return len(data)
}
