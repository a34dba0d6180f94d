package httpapi

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

// A forwardLine is one line of a forwarded connection's reply. Its type is open, chunk, eof or result.
type forwardLine struct {
	Type  string     `json:"type"`
	Exact []byte     `json:"data_base64,omitempty"`
	Error string     `json:"error,omitempty"`
	Code  fault.Code `json:"code,omitempty"`
}

// forwardPort carries one TCP connection as lines of JSON. Each direction has a line
// for its end, so that a half-close is not mistaken for a caller that has left.
func forwardPort(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	const usage = `send lines of JSON as ` + ndjson + `, of which the first is such as {"port":3000}`
	if !sendsNDJSON(r) {
		return fault.New(fault.BadInput, usage)
	}
	var target struct{ Port int }
	body := bufio.NewReaderSize(r.Body, 64<<10)
	if first, err := readLine(body, maxInputLine); err != nil || json.Unmarshal(first, &target) != nil {
		return fault.New(fault.BadInput, usage)
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	reply, control := &ndjsonWriter{w: w}, http.NewResponseController(w)
	input, finish := feedInput(w, r, body, reply, gateway.NewResizes(), cancel)
	defer finish()
	err := sandbox.Forward(ctx, "localhost", target.Port, func() (gateway.Conn, error) {
		return lineConn{input, reply}, reply.write(forwardLine{Type: "open"})
	})
	if err == nil {
		reply.end(forwardLine{Type: "result"})
		return nil
	}
	_ = control.SetWriteDeadline(time.Now().Add(web.ErrorReplyTimeout)) // A write may be waiting for a caller that does not read.
	if failure := faultOf(ctx, err); reply.closeIfUnused() {
		writeError(w, failure)
	} else {
		reply.end(forwardLine{Type: "result", Error: failure.Message, Code: failure.Code})
	}
	return nil
}

// A lineConn sends what a port writes as lines of the reply.
type lineConn struct {
	io.Reader
	reply *ndjsonWriter
}

func (c lineConn) Write(p []byte) (int, error) {
	if err := c.reply.write(forwardLine{Type: "chunk", Exact: p}); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (c lineConn) CloseWrite() error { return c.reply.write(forwardLine{Type: "eof"}) }
