package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// A Command is the input of sandbox_bash. Zero values leave the gateway's defaults.
type Command struct {
	Script string `json:"command"`
	// Timeout is in seconds.
	Timeout float64           `json:"timeout,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Session string            `json:"session,omitempty"`
	// Shell starts the sandbox's shell in place of Script. It and Terminal need Stdin.
	Shell    bool      `json:"shell,omitempty"`
	Terminal *Terminal `json:"terminal,omitempty"`
	// Stdin, if set, is sent while the command runs. A read of it may outlast the command.
	Stdin io.Reader `json:"-"`
}

// Exec runs command, copies its exact output as it comes, and returns its exit code.
func (c *Client) Exec(ctx context.Context, sandbox string, command Command, stdout, stderr io.Writer) (int, error) {
	input, err := json.Marshal(command)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	header, body := http.Header{}, io.Reader(bytes.NewReader(input))
	if command.Stdin != nil {
		header.Set("Content-Type", ndjson)
		body = bodyWithStdin(ctx, input, command.Stdin, command.Terminal, cancel)
	}
	result, err := c.stream(ctx, sandboxRoute(sandbox)+"/sandbox_bash", header, body, func(line streamLine) error {
		if line.Type != "chunk" {
			return nil
		}
		w, data := stdout, line.Exact
		if line.Stream == "stderr" {
			w = stderr
		}
		if data == nil {
			data = []byte(line.Data)
		}
		if _, err := w.Write(data); err != nil {
			return fmt.Errorf("write the command's %s: %w", line.Stream, err)
		}
		return nil
	})
	if err != nil && ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return result.ExitCode, err
}
