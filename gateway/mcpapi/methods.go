package mcpapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// checkMethod refuses a method that needs a capability other than tools, the only one that is declared.
func checkMethod(method string) error {
	switch method {
	case "initialize", "server/discover", "ping", "subscriptions/listen", "tools/list", "tools/call":
		return nil
	}
	if strings.HasPrefix(method, "notifications/") {
		return nil
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: fmt.Sprintf("there is no method %.80q: this server has only tools", method)}
}

// refuseUndeclared keeps the SDK from answering for resources, prompts, logging and completions.
func refuseUndeclared(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if err := checkMethod(method); err != nil {
			return nil, err
		}
		return next(ctx, method, request)
	}
}

// refuseUnknown answers a request that checkMethod refuses, and reports whether it did. Before
// protocol 2026-07-28, the SDK answers a method that it has never heard of in plain
// text, which a client takes for a failure of the transport.
func (p *post) refuseUnknown(w http.ResponseWriter) bool {
	if p.version >= firstSessionlessVersion {
		return false
	}
	message, _ := jsonrpc.DecodeMessage(p.body) // The SDK reports a body that is not a message.
	request, ok := message.(*jsonrpc.Request)
	if !ok || !request.IsCall() {
		return false
	}
	refusal := checkMethod(request.Method)
	if refusal == nil {
		return false
	}
	reply, err := jsonrpc.EncodeMessage(&jsonrpc.Response{ID: request.ID, Error: refusal})
	if err != nil {
		return false
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(reply) // The client may have left.
	return true
}
