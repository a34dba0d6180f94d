package httpapi

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	"github.com/sandgate/sandgate/gateway"
)

// maxCancellation bounds what is read of a refused MCP request, to see whether it is one.
const maxCancellation = 4 << 10

type callerHandler func(http.ResponseWriter, *http.Request, *gateway.Caller) error

// admitted identifies the caller, and holds the request to its limits before the body is read.
func (d *door) admitted(via gateway.Door, next callerHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		caller, err := d.identify(r, via)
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
			return explain(ctx, err)
		}
		return nil
	}
}

// isCancellation picks out the one MCP message that makes room rather than takes it.
func isCancellation(r *http.Request) bool {
	if r.ContentLength <= 0 || r.ContentLength > maxCancellation {
		return false
	}
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	// A message with an id is a call, however its method is read.
	var message struct{ ID, Method json.RawMessage }
	return err == nil && json.Unmarshal(body, &message) == nil && message.ID == nil && string(message.Method) == `"notifications/cancelled"`
}

func (d *door) inSandbox(next sandboxHandler) handler {
	return d.admitted(gateway.DoorHTTP, next.forCaller)
}

// atLock lets an operator past the limits and the drain, so that a lock can always be closed.
func (d *door) atLock(next sandboxHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if caller, err := d.identify(r, gateway.DoorHTTP); err == nil && caller.IsOperator() {
			return next.forCaller(w, r, caller)
		}
		return d.inSandbox(next)(w, r)
	}
}

func (h sandboxHandler) forCaller(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	sandbox, err := caller.Sandbox(r.PathValue("sandbox"))
	if err != nil {
		return err
	}
	return h(w, r, sandbox)
}
