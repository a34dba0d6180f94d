// Package tools owns what a client can do inside a sandbox: the tools that a
// model calls, the commands of the SSH and Docker doors, and file transfers.
// Each of them is a [call.Op].
package tools

import (
	"context"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// listTimeout is how long a listing waits for a sandbox that is connecting.
const listTimeout = 2 * time.Second

// An Access is one caller in one sandbox.
type Access struct {
	call.Caller
	Sandbox *sandbox.Sandbox
}

func (a Access) limits() config.Limits { return a.Sandbox.Spec().Config.Limits }

// A Tool is what a model is told about one tool.
type Tool struct {
	Name, Description string
	InputSchema       json.RawMessage
	// Title is the name to show to a person.
	Title string
	// OutputSchema fits the JSON of every result, and that of a failed call.
	OutputSchema json.RawMessage
	Effects      Effects
}

// Effects are the most that a call of a tool may do. A client uses them to decide when to ask its user.
type Effects struct {
	// ReadOnly is set if a call changes nothing in the sandbox.
	ReadOnly bool
	// Destructive is set if a call may overwrite, delete or end something.
	Destructive bool
	// Idempotent is set if repeating a call changes nothing more.
	Idempotent bool
	// OpenWorld is set if a call may reach beyond the sandbox.
	OpenWorld bool
}

// A Result is the outcome of a tool that ran. Its JSON is the HTTP reply.
type Result interface {
	// Text is the result as a model should read it.
	Text() string
	// Failed reports whether a model should take it as an error.
	Failed() bool
}

// A definition is one tool. Only one that runs a command has stream.
type definition struct {
	name, title string
	effects     Effects
	// alias is a name that is answered to and not listed.
	alias    string
	describe func(Access) string
	schema   func() json.RawMessage
	// results has a value of each type that call returns.
	results []Result
	call    func(context.Context, Access, json.RawMessage) (Result, error)
	stream  func(ctx context.Context, a Access, input json.RawMessage, stdout, stderr io.Writer) (Exit, error)
}

func definitions() []definition {
	return []definition{bashTool(), editorTool(), codeTool(), jobOutputTool(), jobStopTool(), jobListTool()}
}

func find(name string) (definition, error) {
	var names []string
	for _, d := range definitions() {
		if d.name == name || d.alias == name && name != "" {
			return d, nil
		}
		names = append(names, d.name)
	}
	return definition{}, fault.New(fault.NotFound, "there is no tool %.80q; the tools are %s", name, strings.Join(names, ", "))
}

// List describes the tools as they stand in the sandbox. One that is down is described from its settings alone.
func (a Access) List(ctx context.Context) (list []Tool) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if a.Sandbox.Spec().Provisioner != nil {
		a.Sandbox.Link.Await(ctx) // A listing wakes nothing.
	} else {
		_, _ = a.Sandbox.Link.Runner(ctx)
	}
	for _, d := range definitions() {
		list = append(list, d.tool(d.describe(a)))
	}
	return list
}

func (d definition) tool(description string) Tool {
	return Tool{
		Name: d.name, Title: d.title, Description: description, Effects: d.effects,
		InputSchema: d.schema(), OutputSchema: outputSchema(d.results),
	}
}

// Call runs a tool to its end.
func (a Access) Call(ctx context.Context, name string, input json.RawMessage) (Result, error) {
	d, err := find(name)
	if err != nil {
		return nil, a.Refuse(err)
	}
	return d.call(ctx, a, input)
}

// Stream runs a tool's command, and passes on its output as it comes.
func (a Access) Stream(ctx context.Context, name string, input json.RawMessage, stdout, stderr io.Writer) (Exit, error) {
	d, err := find(name)
	if err != nil {
		return Exit{}, a.Refuse(err)
	}
	if d.stream == nil {
		return Exit{}, fault.New(fault.BadInput, "%s runs no command, so it has nothing to stream: ask for application/json", d.name)
	}
	return d.stream(ctx, a, input, stdout, stderr)
}

// StreamWithStdin is Stream for the one tool whose command reads stdin.
func (a Access) StreamWithStdin(ctx context.Context, name string, input json.RawMessage, stdin io.Reader, resizes Resizes, stdout, stderr io.Writer) (Exit, error) {
	d, err := find(name)
	if err != nil {
		return Exit{}, a.Refuse(err)
	}
	if d.name != toolBash {
		return Exit{}, fault.New(fault.BadInput, "%s reads no stdin: send its input as application/json", d.name)
	}
	return a.streamScript(ctx, input, stdin, resizes, stdout, stderr)
}

// A Signature is what one tool takes and gives, in any sandbox.
type Signature struct {
	// Alias, if it is set, is another name that the tool answers to.
	Name, Alias string
	InputSchema json.RawMessage
	// Results are the types that a call may return.
	Results []reflect.Type
	// Streams is set if the tool's output can be streamed.
	Streams bool
}

// Signatures describes every tool.
func Signatures() (all []Signature) {
	for _, d := range definitions() {
		s := Signature{Name: d.name, Alias: d.alias, InputSchema: d.schema(), Streams: d.stream != nil}
		for _, result := range d.results {
			s.Results = append(s.Results, reflect.TypeOf(result))
		}
		all = append(all, s)
	}
	return all
}
