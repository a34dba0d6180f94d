// Package mcpapi is the MCP front door, on streamable HTTP. It turns tool calls
// into calls of the gateway and decides nothing.
package mcpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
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
	sandbox *gateway.Access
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
	server.AddReceivingMiddleware(serveTools)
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

// serveTools answers tools/list and tools/call. The SDK's own table of tools will
// not do, since descriptions differ by sandbox and change with the lock.
func serveTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		p, ok := ctx.Value(postKey{}).(*post)
		if !ok {
			return nil, errors.New("the request has no caller")
		}
		switch request := request.(type) {
		case *mcp.ListToolsRequest:
			return p.listTools(), nil
		case *mcp.CallToolRequest:
			defer reportProgress(ctx, request)()
			return p.callTool(request.Params)
		default:
			return next(ctx, method, request)
		}
	}
}

func (p *post) listTools() mcp.Result {
	list := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, Cacheable: mcp.Cacheable{CacheScope: "private"}}
	for _, tool := range p.sandbox.Tools(p.ctx) {
		list.Tools = append(list.Tools, &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema})
	}
	return list
}

func (p *post) callTool(params *mcp.CallToolParamsRaw) (mcp.Result, error) {
	if params == nil || params.Name == "" {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "tools/call needs the name of a tool"}
	}
	input := params.Arguments
	if len(input) == 0 {
		input = []byte("{}")
	}
	result, err := p.sandbox.Call(p.ctx, params.Name, input)
	if err != nil {
		if cause := context.Cause(p.ctx); cause != nil {
			err = cause
		}
		return errorResult(fault.From(err)), nil
	}
	return &mcp.CallToolResult{Content: text(result.Text()), StructuredContent: result, IsError: result.Failed()}, nil
}

// errorResult reports a failure as a tool result. Many clients do not show a protocol error to the model.
func errorResult(failure *fault.Error) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: text(failure.Message), StructuredContent: failure.Reply(), IsError: true}
}

func text(s string) []mcp.Content { return []mcp.Content{&mcp.TextContent{Text: s}} }
