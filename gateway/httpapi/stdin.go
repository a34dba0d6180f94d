package httpapi

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

const (
	maxInputLine = 1 << 20
	// probeInterval is how often a caller is written to while its command takes no input.
	probeInterval = 500 * time.Millisecond
)

// An inputLine follows the tool's input in a request whose body is lines of JSON.
type inputLine struct {
	Type  string `json:"type"`
	Data  string `json:"data"`
	Exact []byte `json:"data_base64"`
	gateway.WindowSize
}

func sendsNDJSON(r *http.Request) bool {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return mediaType == ndjson
}

// allowEarlyReply lets any reply, a refusal included, go out while the request's body is still open.
func allowEarlyReply(w http.ResponseWriter) {
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is.
	w.Header().Set("Connection", "close")
}

// streamWithStdin runs a command while the rest of the request brings its stdin.
func (d *door) streamWithStdin(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access, tool string) error {
	body, limit := bufio.NewReaderSize(r.Body, 64<<10), d.gateway.Limits().MaxBodyBytes
	input, err := readLine(body, limit)
	if errors.Is(err, bufio.ErrTooLong) {
		return fault.New(fault.TooLarge, "the request's first line is over the limit of %d bytes: send large data on stdin, or raise limits.max_body_bytes", limit)
	} else if err != nil {
		return fault.New(fault.BadInput, "read the request's first line: %v", err)
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	reply, resizes := &ndjsonWriter{w: w}, gateway.NewResizes()
	stdin, finish := feedInput(w, r, body, reply, resizes, cancel)
	defer finish()
	err = streamOutput(ctx, reply, func(stdout, stderr io.Writer) (gateway.Exit, error) {
		return sandbox.StreamWithResizes(ctx, tool, input, stdin, resizes, stdout, stderr)
	})
	if err != nil {
		writeError(w, faultOf(ctx, err))
	}
	return nil
}

// feedInput returns the bytes that the lines of body carry, and calls fail if they break off.
// finish sends the rest of the reply, and waits for the end of the request.
func feedInput(w http.ResponseWriter, r *http.Request, body *bufio.Reader, reply *ndjsonWriter, resizes gateway.Resizes, fail context.CancelCauseFunc) (_ io.Reader, finish func()) {
	input, feed := io.Pipe()
	bodyEnded := make(chan struct{})
	go func() {
		defer close(bodyEnded)
		err := copyStdin(probingWriter{feed, reply}, resizes, body)
		if err != nil {
			fail(err)
		}
		_ = feed.CloseWithError(err)
		_, _ = io.Copy(io.Discard, body)
	}()
	return input, func() {
		control := http.NewResponseController(w)
		_ = control.Flush()
		// Closing a connection with unread input resets it, and the caller could lose the end of the reply.
		_ = input.Close()
		select {
		case <-bodyEnded:
		case <-r.Context().Done():
			_ = control.SetReadDeadline(time.Now().Add(web.ErrorReplyTimeout / 2))
			<-bodyEnded
		}
	}
}

// copyStdin returns nil only at the line that ends stdin, so input that breaks off never passes for complete.
func copyStdin(stdin io.Writer, resizes gateway.Resizes, body *bufio.Reader) error {
	for {
		text, err := readLine(body, maxInputLine)
		if errors.Is(err, bufio.ErrTooLong) {
			return fault.New(fault.TooLarge, "a line of stdin is over %d MiB, so the command was ended: send smaller pieces", maxInputLine>>20)
		} else if err != nil {
			return fault.New(fault.BadInput, "stdin broke off before its stdin_end line, so the command was ended: %v", err)
		}
		var line inputLine
		if err := decodeStrictly(text, &line); err != nil {
			return fault.New(fault.BadInput, "a line of stdin is not valid, so the command was ended: %.200v", err)
		}
		if line.Exact == nil {
			line.Exact = []byte(line.Data)
		}
		switch {
		case line.Type == "stdin_end" && len(line.Exact) == 0:
			return nil
		case line.Type == "resize" && len(line.Exact) == 0 && line.Rows > 0 && line.Columns > 0:
			resizes.Send(line.WindowSize)
			continue
		case line.Type != "stdin":
			return fault.New(fault.BadInput, "a line has the type %.40q, so the command was ended: send stdin with data, resize with rows and columns, or stdin_end with nothing", line.Type)
		}
		if _, err := stdin.Write(line.Exact); err != nil {
			return err
		}
	}
}

// readLine returns the next line that is not blank, or bufio.ErrTooLong for one of over limit bytes.
func readLine(r *bufio.Reader, limit int64) ([]byte, error) {
	var line []byte
	for {
		part, err := r.ReadSlice('\n')
		switch line = append(line, part...); {
		case int64(len(line)) > limit:
			return nil, bufio.ErrTooLong
		case errors.Is(err, bufio.ErrBufferFull):
		case len(bytes.TrimSpace(line)) > 0 && (err == nil || errors.Is(err, io.EOF)):
			return line, nil
		case err != nil:
			return nil, err
		default:
			line = line[:0]
		}
	}
}

// A probingWriter sends the caller a line now and then while a write to stdin is blocked. The
// request is not being read then, so only a failed write can show that the caller has left.
type probingWriter struct {
	stdin io.Writer
	reply *ndjsonWriter
}

func (p probingWriter) Write(data []byte) (int, error) {
	written := make(chan struct{})
	defer close(written)
	defer time.AfterFunc(probeInterval, func() {
		for p.reply.write(waitingLine{Type: "waiting"}) == nil {
			select {
			case <-written:
				return
			case <-time.After(probeInterval):
			}
		}
	}).Stop()
	return p.stdin.Write(data)
}

type waitingLine struct {
	Type string `json:"type"`
}
