package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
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

func editorTool() definition {
	return definition{
		name: toolEditor, describe: describeEditor, schema: editorSchema, call: callEditor, results: []Result{editorResult{}},
		title: "View or edit a file", effects: Effects{Destructive: true},
	}
}

func editorSchema() json.RawMessage {
	schema := inputSchema[editorInput]()
	schema.Properties["command"].Enum = []any{"view", "create", "str_replace", "insert"}
	return encodeSchema(schema)
}

func callEditor(ctx context.Context, a Access, input json.RawMessage) (Result, error) {
	in, err := decodeInput[editorInput](input)
	if in.Command == "insert" {
		in.NewStr = cmp.Or(in.NewStr, in.InsertText)
	}
	request := editor.Request{
		Command: in.Command, Path: in.Path, FileText: in.FileText, OldStr: in.OldStr, NewStr: in.NewStr,
		InsertLine: in.InsertLine, ViewRange: in.ViewRange, MaxChars: a.limits().MaxOutputChars,
	}
	if err = cmp.Or(err, request.Check()); err != nil {
		return nil, a.Fail(ctx, a.Sandbox, toolEditor, err)
	}
	kind := policy.FileWrite
	if in.Command == "view" {
		kind = policy.FileRead
	}
	var content *newContent
	if in.Command == "create" {
		content = &newContent{Reader: strings.NewReader(*in.FileText)}
	} else if kind == policy.FileWrite && a.Sandbox.Spec().Asks() {
		// The edit stands for the content, which is not known and so not public.
		edit, _ := json.Marshal(request) // Strings and numbers always encode.
		content = &newContent{Reader: bytes.NewReader(edit), examined: true}
	}
	var image *Image
	op := fileOp(kind, in.Path, content, func(ctx context.Context, c *call.Call, approve link.Approver) error {
		text, err := c.Runner.Edit(ctx, request, approve)
		if err == nil {
			_, err = io.WriteString(c.Stdout, text)
		} else if kind == policy.FileRead && fault.From(err).Code == fault.BadInput {
			image, err = viewImage(ctx, c, approve, err)
		}
		return err
	})
	var output strings.Builder
	op.Entry.Tool, op.Entry.Op, op.Stdout = toolEditor, in.Command, &output
	if err := a.Do(ctx, a.Sandbox, op); err != nil {
		return nil, err
	}
	return editorResult{Output: output.String(), Image: image}, nil
}

type editorResult struct {
	Output string `json:"output"`
	Image  *Image `json:"image,omitempty"`
}

func (r editorResult) Text() string { return r.Output }
func (editorResult) Failed() bool   { return false }
