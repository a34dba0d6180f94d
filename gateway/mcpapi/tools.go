package mcpapi

import (
	"context"
	"errors"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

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
			return p.listTools(request.Params)
		case *mcp.CallToolRequest:
			defer p.closeIfCancelled(request)
			defer reportProgress(ctx, request)()
			return p.callTool(request.Params)
		default:
			return next(ctx, method, request)
		}
	}
}

func (p *post) listTools(params *mcp.ListToolsParams) (mcp.Result, error) {
	if params != nil && params.Cursor != "" {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the list of tools has one page: send no cursor"}
	}
	list := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, Cacheable: mcp.Cacheable{CacheScope: "private"}}
	for _, tool := range p.tools() {
		list.Tools = append(list.Tools, &mcp.Tool{
			Name: tool.Name, Title: tool.Title, Description: tool.Description, InputSchema: tool.InputSchema, OutputSchema: tool.OutputSchema,
			Annotations: &mcp.ToolAnnotations{
				Title:        tool.Title, // Protocol 2025-03-26 has the title only here.
				ReadOnlyHint: tool.Effects.ReadOnly, DestructiveHint: &tool.Effects.Destructive,
				IdempotentHint: tool.Effects.Idempotent, OpenWorldHint: &tool.Effects.OpenWorld,
			},
		})
	}
	return list, nil
}

func (p *post) tools() []gateway.Tool {
	if p.sandbox == nil {
		return gateway.GeneralTools()
	}
	return p.sandbox.Tools(p.ctx)
}

func (p *post) callTool(params *mcp.CallToolParamsRaw) (mcp.Result, error) {
	if p.sandbox == nil {
		return nil, errors.New("a call needs a running gateway")
	}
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
		failure := fault.From(err)
		if failure.Code == fault.NotFound && !isTool(params.Name) {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: failure.Message}
		}
		return errorResult(failure), nil
	}
	// An image is left out of the structured content, which a client may give to the model as text.
	result, image := gateway.SplitImage(result)
	content := text(result.Text())
	if image != nil {
		content = append(content, &mcp.ImageContent{MIMEType: image.MediaType, Data: image.Data})
	}
	return &mcp.CallToolResult{Content: content, StructuredContent: result, IsError: result.Failed()}, nil
}

func isTool(name string) bool {
	return slices.ContainsFunc(gateway.Signatures(), func(tool gateway.Signature) bool { return name == tool.Name || name == tool.Alias })
}

// errorResult reports a failure as a tool result. Many clients do not show a protocol error to the model.
func errorResult(failure *fault.Error) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: text(failure.Message), StructuredContent: failure.Reply(), IsError: true}
}

func text(s string) []mcp.Content { return []mcp.Content{&mcp.TextContent{Text: s}} }
