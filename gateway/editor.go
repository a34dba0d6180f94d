package gateway

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/policy"
)

const toolEditor = "sandbox_file_editor"

type editorInput struct {
	withMeta
	Command    string  `json:"command" jsonschema:"What to do."`
	Path       string  `json:"path" jsonschema:"The absolute path of a file or, for view, a directory."`
	FileText   *string `json:"file_text,omitempty" jsonschema:"For create: the whole content."`
	OldStr     *string `json:"old_str,omitempty" jsonschema:"For str_replace: text that occurs exactly once in the file, white space included."`
	NewStr     *string `json:"new_str,omitempty" jsonschema:"For str_replace: what replaces old_str; leave it out to delete. For insert: the text to insert."`
	InsertLine *int    `json:"insert_line,omitempty" jsonschema:"For insert: the line after which the text goes. 0 is the top."`
	ViewRange  []int   `json:"view_range,omitempty" jsonschema:"For view: the first and last line, counted from 1. A last line of -1 is the end of the file."`
	// InsertText is what some models call NewStr when they insert.
	InsertText *string `json:"insert_text,omitempty"`
}

func editorTool() tool {
	return tool{name: toolEditor, describe: describeEditor, call: callEditor, results: []Result{editorResult{}}, schema: func() json.RawMessage {
		schema := inputSchema[editorInput]()
		schema.Properties["command"].Enum = []any{"view", "create", "str_replace", "insert"}
		return encodeSchema(schema)
	}}
}

func callEditor(ctx context.Context, a *Access, input json.RawMessage) (_ Result, err error) {
	in, err := decodeInput[editorInput](input)
	if err != nil {
		return nil, err
	}
	t := a.track(ctx, toolEditor, audit.Entry{Op: in.Command, Path: in.Path})
	defer func() { t.end(err) }()
	if in.Command == "insert" {
		in.NewStr = cmp.Or(in.NewStr, in.InsertText)
	}
	request := editor.Request{
		Command: in.Command, Path: in.Path, FileText: in.FileText, OldStr: in.OldStr, NewStr: in.NewStr,
		InsertLine: in.InsertLine, ViewRange: in.ViewRange, MaxChars: a.caller.gateway.Limits().MaxOutputChars,
	}
	if err := request.Check(); err != nil {
		return nil, err
	}
	op := policy.FileWrite
	if in.Command == "view" {
		op = policy.FileRead
	}
	defer a.sandbox.use()()
	c, approve, err := a.beginFile(ctx, t, op, in.Path)
	if err != nil {
		return nil, err
	}
	output, err := c.runner.Edit(ctx, request, approve)
	if err != nil {
		return nil, err
	}
	return editorResult{Output: a.sandbox.secrets.Text(output)}, nil
}

type editorResult struct {
	Output string `json:"output"`
}

func (r editorResult) Text() string { return r.Output }
func (editorResult) Failed() bool   { return false }
