package gateway

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
)

// describePatience is how long a listing waits for a sandbox that is connecting.
const describePatience = 2 * time.Second

// A Tool is what a model is told about one tool.
type Tool struct {
	Name, Description string
	InputSchema       json.RawMessage
}

// A Result is the outcome of a tool that ran. Its JSON is the HTTP reply.
type Result interface {
	// Text is the result as a model should read it.
	Text() string
	// Failed reports whether a model should take it as an error.
	Failed() bool
}

// A tool is one row of the table. Only those that run a command have stream.
type tool struct {
	name string
	// alias is a name that is answered to and not listed.
	alias    string
	describe func(*Access) string
	schema   func() json.RawMessage
	// results has a value of each type that call returns.
	results []Result
	call    func(context.Context, *Access, json.RawMessage) (Result, error)
	stream  func(ctx context.Context, a *Access, input json.RawMessage, stdout, stderr io.Writer) (Exit, error)
}

func tools() []tool {
	return []tool{bashTool(), editorTool(), codeTool(), jobOutputTool(), jobStopTool()}
}

func findTool(name string) (tool, error) {
	var names []string
	for _, t := range tools() {
		if t.name == name || t.alias == name && name != "" {
			return t, nil
		}
		names = append(names, t.name)
	}
	return tool{}, fault.New(fault.NotFound, "there is no tool %.80q; the tools are %s", name, strings.Join(names, ", "))
}

// Tools lists the tools. Their descriptions follow the lock.
func (a *Access) Tools(ctx context.Context) []Tool {
	ctx, cancel := context.WithTimeout(ctx, describePatience)
	defer cancel()
	// A sandbox that is down is described from its settings alone.
	if a.sandbox.made != nil {
		a.sandbox.link.Await(ctx) // A listing wakes nothing.
	} else {
		_, _ = a.sandbox.link.Runner(ctx)
	}
	var list []Tool
	for _, t := range tools() {
		list = append(list, Tool{Name: t.name, Description: t.describe(a), InputSchema: t.schema()})
	}
	return list
}

// Call runs a tool to its end. If ctx ends first, so does its command.
func (a *Access) Call(ctx context.Context, name string, input json.RawMessage) (Result, error) {
	t, err := findTool(name)
	if err != nil {
		return nil, err
	}
	ctx, refused := a.trackRefusal(ctx, t.name)
	result, err := t.call(ctx, a, input)
	refused(err)
	return result, a.sandbox.masked(err)
}

// Stream is Call for a tool that runs a command, with its output uncut and as
// it comes. The writers are used by one goroutine, and not after Stream returns.
func (a *Access) Stream(ctx context.Context, name string, input json.RawMessage, stdout, stderr io.Writer) (Exit, error) {
	t, err := findTool(name)
	if err != nil {
		return Exit{}, err
	}
	if t.stream == nil {
		return Exit{}, fault.New(fault.BadInput, "%s runs no command, so it has nothing to stream: ask for application/json", t.name)
	}
	ctx, refused := a.trackRefusal(ctx, t.name)
	exit, err := t.stream(ctx, a, input, stdout, stderr)
	refused(err)
	return exit, err
}
