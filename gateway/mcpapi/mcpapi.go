// Package mcpapi is the MCP front door, on streamable HTTP. It turns tool calls
// into calls of the gateway and decides nothing.
package mcpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// A Door serves every client and sandbox from one stateless MCP server.
type Door struct {
	transport http.Handler
	running   runningCalls
}

// A post is one HTTP request to the MCP endpoint. The SDK's handlers find it in their context.
type post struct {
	// ctx ends with the HTTP request. Before protocol 2026-07-28, the context
	// that the SDK gives a handler does not.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	sandbox *gateway.Access // nil for AnswerOffline
	idScope idScope
	body    []byte
	// version is the request's Mcp-Protocol-Version header.
	version     string
	replyHeader http.Header
	// call is set while the post is among the running calls.
	call *callKey
}

type postKey struct{}

// New returns a door that introduces itself with version.
func New(version string) *Door {
	server := mcp.NewServer(&mcp.Implementation{Name: "sandgate", Version: version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	server.AddReceivingMiddleware(refuseUndeclared, serveTools)
	d := &Door{running: runningCalls{calls: map[callKey][]*post{}}}
	d.transport = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless:                    true,
		PropagateRequestCancellation: true,
		OnRequestSummary:             d.trackCalls,
		// Serve is handed a body that has passed the gateway's own limit.
		MaxRequestBodyBytes: -1,
		// Tokens and the origin check already stop DNS rebinding, and this
		// would refuse a reverse proxy on the same machine.
		DisableLocalhostProtection: true,
	})
	return d
}

// Serve answers r, whose sender has been identified as caller and whose body
// has been read. It is what httpapi.Options.MCP takes.
func (d *Door) Serve(w http.ResponseWriter, r *http.Request, caller *gateway.Caller, sandbox *gateway.Access, body []byte) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	p := &post{
		ctx: ctx, cancel: cancel, sandbox: sandbox, body: body,
		idScope:     idScope{client: caller.Name(), path: r.URL.Path, session: r.Header.Get(sessionHeader)},
		version:     r.Header.Get("Mcp-Protocol-Version"),
		replyHeader: w.Header(),
	}
	if p.refuseUnknown(w) {
		return
	}
	defer d.running.remove(p)
	// The SDK sends no reply once its context ends. So it gets one that ends when the
	// client disconnects, but not when the gateway cancels the call and has a reason to send.
	request := r.Context()
	replyCtx, cancelReply := context.WithCancel(context.WithoutCancel(request))
	defer cancelReply()
	defer context.AfterFunc(request, func() {
		if _, byGateway := errors.AsType[*fault.Error](context.Cause(request)); !byGateway {
			cancelReply()
		}
	})()
	r = r.WithContext(context.WithValue(replyCtx, postKey{}, p))
	r.Body = io.NopCloser(bytes.NewReader(body))
	d.transport.ServeHTTP(w, r)
}
