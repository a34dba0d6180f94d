package mcpapi

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// From this version on, a client cancels by closing the request.
	firstSessionless = "2026-07-28"
)

// A scope is where a request id is unique. Agents that share a token all count
// their requests from the same number, so each is given a session id to tell
// them apart. Nothing is kept under that id, and it outlives a restart.
type scope struct{ client, path, session string }

type callKey struct {
	scope
	id jsonrpc.ID
}

// observe sees each message before the SDK dispatches it. The SDK's own
// handling of a cancellation is of no use here: it looks only in the session of
// the notification, and a stateless server has one for each POST.
func (d *Door) observe(ctx context.Context, message mcp.StreamableHTTPRequestSummary) {
	e, ok := ctx.Value(exchangeKey{}).(*exchange)
	if !ok || e.version >= firstSessionless {
		return
	}
	switch message.Method {
	case "initialize":
		e.replyHeader.Set(sessionHeader, rand.Text())
	case "tools/call":
		d.running.add(callKey{e.scope, message.RequestID}, e)
	case "notifications/cancelled":
		var notification struct {
			Params mcp.CancelledParams `json:"params"`
		}
		if json.Unmarshal(e.body, &notification) != nil {
			return
		}
		if id, err := jsonrpc.MakeID(notification.Params.RequestID); err == nil {
			d.running.cancel(callKey{e.scope, id})
		}
	}
}

// runningCalls are the calls that a notification can cancel.
type runningCalls struct {
	mu    sync.Mutex
	calls map[callKey][]*exchange
}

func (r *runningCalls) add(key callKey, e *exchange) {
	e.call = &key
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls == nil {
		r.calls = map[callKey][]*exchange{}
	}
	r.calls[key] = append(r.calls[key], e)
}

func (r *runningCalls) remove(e *exchange) {
	if e.call == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	rest := slices.DeleteFunc(r.calls[*e.call], func(other *exchange) bool { return other == e })
	if len(rest) == 0 {
		delete(r.calls, *e.call)
		return
	}
	r.calls[*e.call] = rest
}

// cancel does nothing if key fits several calls, as it can among clients that
// send no session id: one of them is another agent's.
func (r *runningCalls) cancel(key callKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if calls := r.calls[key]; len(calls) == 1 {
		calls[0].cancel(errors.New("the client cancelled the call"))
	}
}
