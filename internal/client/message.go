package client

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/sandgate/sandgate/internal/valid"
)

// A message holds the few fields of an MCP message that the bridge acts on.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Name      string          `json:"name"`
		RequestID json.RawMessage `json:"requestId"`
		Meta      struct {
			// Version is on every request from protocol 2026-07-28 on.
			Version string `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	} `json:"params"`
	Result struct {
		ProtocolVersion string `json:"protocolVersion"`
	} `json:"result"`
}

// A response is one that the bridge makes itself, when the gateway gave none.
type response struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  *toolFailure    `json:"result,omitempty"`
	Error   *jsonrpc.Error  `json:"error,omitempty"`
}

type toolFailure struct {
	Content    []textContent `json:"content"`
	IsError    bool          `json:"isError"`
	ResultType string        `json:"resultType,omitempty"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// parseMessage fails only for a line that is not a JSON-RPC message. Bad parameters are left for the gateway to refuse.
func parseMessage(line []byte) (message, *jsonrpc.Error) {
	var m message
	err := json.Unmarshal(line, &m)
	switch {
	case err == nil || m.Method != "":
		return m, nil
	case json.Valid(line):
		return m, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "each line must be one JSON-RPC message; batches are not supported"}
	default:
		return m, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the line is not JSON: " + err.Error()}
	}
}

// header returns the HTTP headers for m. MCP's streamable HTTP repeats some of a message's fields there.
func (m message) header(negotiated string) http.Header {
	header := http.Header{"Accept": {"application/json, text/event-stream"}}
	if version := cmp.Or(m.Params.Meta.Version, negotiated); version != "" {
		header.Set("Mcp-Protocol-Version", version)
	}
	if m.Params.Meta.Version == "" {
		return header
	}
	header.Set("Mcp-Method", m.Method)
	if name := m.Params.Name; name != "" {
		if !valid.Token(name) {
			name = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(name)) + "?="
		}
		header.Set("Mcp-Name", name)
	}
	return header
}

// errorResponse reports err to the MCP client. For a tool call it is a result, so that the model sees it.
func (m message) errorResponse(err error) response {
	text := Describe(err)
	if m.Method != "tools/call" {
		return response{ID: m.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: text}}
	}
	result := &toolFailure{Content: []textContent{{Type: "text", Text: text}}, IsError: true}
	if m.Params.Meta.Version != "" {
		result.ResultType = "complete"
	}
	return response{ID: m.ID, Result: result}
}

// Describe returns err's text with one "sandgate: " before it.
func Describe(err error) string {
	const prefix = "sandgate: "
	return prefix + strings.TrimPrefix(err.Error(), prefix)
}
