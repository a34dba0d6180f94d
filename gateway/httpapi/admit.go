package httpapi

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	"github.com/sandgate/sandgate/gateway"
)

// maxCancellationBytes bounds how much of a refused MCP request is read to see whether it is a cancellation.
const maxCancellationBytes = 4 << 10

type callerHandler func(http.ResponseWriter, *http.Request, *gateway.Caller) error

// withCaller authenticates the request and applies the client's limits, before the body is read.
func (d *door) withCaller(via gateway.Door, next callerHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		caller, err := d.authenticate(r, via)
		if err != nil {
			return err
		}
		ctx, done, err := caller.Admit(r.Context())
		if err != nil {
			if via == gateway.DoorMCP && isCancellation(r) {
				return next(w, r, caller)
			}
			return err
		}
		defer done()
		if err := next(w, r.WithContext(ctx), caller); err != nil {
			return faultOf(ctx, err)
		}
		return nil
	}
}

// isCancellation reports whether r is an MCP cancellation. A client at its limit of
// concurrent calls may still send one, since that is how it ends a call.
func isCancellation(r *http.Request) bool {
	if r.ContentLength <= 0 || r.ContentLength > maxCancellationBytes {
		return false
	}
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	// A message with an id is a request, which would run like any other.
	var message struct{ ID, Method json.RawMessage }
	return err == nil && json.Unmarshal(body, &message) == nil && message.ID == nil && string(message.Method) == `"notifications/cancelled"`
}

func (d *door) withSandbox(next sandboxHandler) handler {
	return d.withCaller(gateway.DoorHTTP, next.forCaller)
}

func (d *door) withSandboxForLock(next sandboxHandler) handler {
	return d.withUrgentCaller(next.forCaller)
}

// withUrgentCaller is withCaller, but exempts an operator from the limits and from the refusal
// of calls at shutdown, so that a sandbox can always be locked and a request answered.
func (d *door) withUrgentCaller(next callerHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if caller, err := d.authenticate(r, gateway.DoorHTTP); err != nil {
			return err
		} else if caller.IsOperator() {
			return next(w, r, caller)
		}
		return d.withCaller(gateway.DoorHTTP, next)(w, r)
	}
}

func (h sandboxHandler) forCaller(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	sandbox, err := caller.Sandbox(r.PathValue("sandbox"))
	if err != nil {
		return err
	}
	return h(w, r, sandbox)
}
