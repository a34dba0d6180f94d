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
	firstSessionlessVersion = "2026-07-28"
)

var errCancelled = errors.New("the client cancelled the call")

// An idScope is the set of requests within which an id is unique. Agents that share a
// token number their requests alike, so initialize gives each a random session id to
// tell them apart. The gateway stores nothing under that id, so it stays valid after a restart.
type idScope struct{ client, path, session string }

type callKey struct {
	idScope
	id jsonrpc.ID
}

// trackCalls makes notifications/cancelled work. It sees each message before the SDK does.
// The SDK looks for the call only in the notification's own session, and a
// stateless server has a new session for each POST.
func (d *Door) trackCalls(ctx context.Context, message mcp.StreamableHTTPRequestSummary) {
	p, ok := ctx.Value(postKey{}).(*post)
	if !ok || p.version >= firstSessionlessVersion {
		return
	}
	switch message.Method {
	case "initialize":
		p.replyHeader.Set(sessionHeader, rand.Text())
	case "tools/call":
		d.running.add(callKey{p.idScope, message.RequestID}, p)
	case "notifications/cancelled":
		var notification struct {
			Params mcp.CancelledParams `json:"params"`
		}
		if json.Unmarshal(p.body, &notification) != nil {
			return
		}
		if id, err := jsonrpc.MakeID(notification.Params.RequestID); err == nil {
			d.running.cancel(callKey{p.idScope, id})
		}
	}
}

// closeIfCancelled ends the reply to a call that its client cancelled. The SDK
// then has nowhere to send the result, which the protocol says not to send.
func (p *post) closeIfCancelled(request *mcp.CallToolRequest) {
	if errors.Is(context.Cause(p.ctx), errCancelled) {
		request.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{})
	}
}

// runningCalls are the calls that a notification can cancel.
type runningCalls struct {
	mu    sync.Mutex
	calls map[callKey][]*post
}

func (r *runningCalls) add(key callKey, p *post) {
	p.call = &key
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[key] = append(r.calls[key], p)
}

func (r *runningCalls) remove(p *post) {
	if p.call == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	rest := slices.DeleteFunc(r.calls[*p.call], func(other *post) bool { return other == p })
	if len(rest) == 0 {
		delete(r.calls, *p.call)
		return
	}
	r.calls[*p.call] = rest
}

// cancel cancels the call with this key. If several have it, as happens among agents that
// send no session id, it cancels none, so as not to end another agent's call.
func (r *runningCalls) cancel(key callKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if calls := r.calls[key]; len(calls) == 1 {
		calls[0].cancel(errCancelled)
	}
}
