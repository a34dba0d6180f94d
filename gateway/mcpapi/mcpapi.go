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

// An exchange is one POST. The SDK's handlers find it in their context.
type exchange struct {
	// ctx ends with the HTTP request. Before protocol 2026-07-28, the context
	// that the SDK gives a handler does not.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	sandbox *gateway.Access
	scope   scope
	body    []byte
	// version is the request's Mcp-Protocol-Version header.
	version     string
	replyHeader http.Header
	// call is set while the exchange is among the running calls.
	call *callKey
}

type exchangeKey struct{}

// New returns a door that introduces itself with version.
func New(version string) *Door {
	server := mcp.NewServer(&mcp.Implementation{Name: "sandgate", Version: version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	server.AddReceivingMiddleware(serveTools)
	d := &Door{}
	d.transport = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless:                    true,
		PropagateRequestCancellation: true,
		OnRequestSummary:             d.observe,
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
	e := &exchange{
		ctx: ctx, cancel: cancel, sandbox: sandbox, body: body,
		scope:       scope{client: caller.Name(), path: r.URL.Path, session: r.Header.Get(sessionHeader)},
		version:     r.Header.Get("Mcp-Protocol-Version"),
		replyHeader: w.Header(),
	}
	defer d.running.remove(e)
	// The SDK writes nothing once its context ends, and a caller that the gateway cuts off is to be told why.
	request := r.Context()
	answering, hangUp := context.WithCancel(context.WithoutCancel(request))
	defer hangUp()
	defer context.AfterFunc(request, func() {
		if _, cutOff := errors.AsType[*fault.Error](context.Cause(request)); !cutOff {
			hangUp()
		}
	})()
	r = r.WithContext(context.WithValue(answering, exchangeKey{}, e))
	r.Body = io.NopCloser(bytes.NewReader(body))
	d.transport.ServeHTTP(w, r)
}

// serveTools stands in for the SDK's own table of tools, since descriptions
// differ by sandbox and change with the lock.
func serveTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		e, ok := ctx.Value(exchangeKey{}).(*exchange)
		if !ok {
			return nil, errors.New("the request has no caller")
		}
		switch request := request.(type) {
		case *mcp.ListToolsRequest:
			return e.listTools(), nil
		case *mcp.CallToolRequest:
			defer reportProgress(ctx, request)()
			return e.callTool(request.Params)
		default:
			return next(ctx, method, request)
		}
	}
}

func (e *exchange) listTools() mcp.Result {
	list := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, Cacheable: mcp.Cacheable{CacheScope: "private"}}
	for _, tool := range e.sandbox.Tools(e.ctx) {
		list.Tools = append(list.Tools, &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema})
	}
	return list
}

func (e *exchange) callTool(params *mcp.CallToolParamsRaw) (mcp.Result, error) {
	if params == nil || params.Name == "" {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "tools/call needs the name of a tool"}
	}
	input := params.Arguments
	if len(input) == 0 {
		input = []byte("{}")
	}
	result, err := e.sandbox.Call(e.ctx, params.Name, input)
	if err != nil {
		if cause := context.Cause(e.ctx); cause != nil {
			err = cause
		}
		return failed(fault.From(err)), nil
	}
	return &mcp.CallToolResult{Content: text(result.Text()), StructuredContent: result, IsError: result.Failed()}, nil
}

// failed makes a tool result rather than a protocol error, which many clients
// would keep from the model.
func failed(failure *fault.Error) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: text(failure.Message), StructuredContent: failure.Reply(), IsError: true}
}

func text(s string) []mcp.Content { return []mcp.Content{&mcp.TextContent{Text: s}} }
