package gateway

import (
	"context"
	"encoding/json"
	"io"

	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/gateway/internal/tools"
)

// An Access is one caller's way into one sandbox.
type Access struct {
	caller  *Caller
	sandbox *sandbox.Sandbox
}

func (a *Access) tools() tools.Access {
	return tools.Access{Caller: a.caller.caller(), Sandbox: a.sandbox}
}

// Status describes the sandbox, without waiting for it.
func (a *Access) Status() Status { return a.sandbox.Status() }

// Tools lists the tools. Their descriptions follow the lock.
func (a *Access) Tools(ctx context.Context) []Tool { return a.tools().List(ctx) }

// Call runs a tool to its end. If ctx ends first, so does its command.
func (a *Access) Call(ctx context.Context, name string, input json.RawMessage) (Result, error) {
	return a.tools().Call(ctx, name, input)
}

// Stream is Call for a tool that runs a command, with its output uncut and as
// it comes. The writers are used by one goroutine, and not after Stream returns.
func (a *Access) Stream(ctx context.Context, name string, input json.RawMessage, stdout, stderr io.Writer) (Exit, error) {
	return a.tools().Stream(ctx, name, input, stdout, stderr)
}

// StreamWithStdin is Stream for sandbox_bash, whose command reads stdin after any that input holds.
// A read of stdin may outlast the call, and one that fails ends the command.
func (a *Access) StreamWithStdin(ctx context.Context, name string, input json.RawMessage, stdin io.Reader, stdout, stderr io.Writer) (Exit, error) {
	return a.tools().StreamWithStdin(ctx, name, input, stdin, nil, stdout, stderr)
}

// Exec runs p to its end, and returns its exit code. A denial or a failure is
// written to p.Stderr. If ctx ends first, so does p, with all that it started.
func (a *Access) Exec(ctx context.Context, p Process) int { return a.tools().Exec(ctx, p) }

// ReadFile opens a file or lists a directory. The body lasts as long as ctx.
func (a *Access) ReadFile(ctx context.Context, path string) (*File, error) {
	return a.tools().ReadFile(ctx, path)
}

// WriteFile makes or replaces a file with all of content, or changes nothing.
func (a *Access) WriteFile(ctx context.Context, path string, content io.Reader) error {
	return a.tools().WriteFile(ctx, path, content)
}

// WriteFileMode is WriteFile for a file that is to have mode, such as 0o755. The policy judges that as a chmod.
func (a *Access) WriteFileMode(ctx context.Context, path string, content io.Reader, mode uint32) error {
	return a.tools().WriteFileMode(ctx, path, content, mode)
}

// RemoveFile deletes a file, an empty directory or a symlink.
func (a *Access) RemoveFile(ctx context.Context, path string) error {
	return a.tools().RemoveFile(ctx, path)
}
