package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// A Command is the input of sandbox_bash. Zero values leave the gateway's defaults.
type Command struct {
	Script string `json:"command"`
	// Timeout is in seconds.
	Timeout float64           `json:"timeout,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Session string            `json:"session,omitempty"`
	// Stdin, if set, is read to its end before the command starts.
	Stdin io.Reader `json:"-"`
}

// Exec runs command, copies its exact output as it comes, and returns its exit code.
func (c *Client) Exec(ctx context.Context, sandbox string, command Command, stdout, stderr io.Writer) (int, error) {
	body, err := command.body()
	if err != nil {
		return 0, err
	}
	result, err := c.stream(ctx, sandboxRoute(sandbox)+"/sandbox_bash", body, func(line streamLine) error {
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
	return result.ExitCode, err
}

// body returns the request's JSON. Stdin is encoded as it is sent, so that an endless
// input reaches the gateway's limit instead of filling this process's memory.
func (c Command) body() (io.Reader, error) {
	object, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	if c.Stdin == nil {
		return bytes.NewReader(object), nil
	}
	// The transport closes r, which ends the goroutine.
	r, w := io.Pipe()
	go func() { w.CloseWithError(withStdin(w, object, c.Stdin)) }()
	return r, nil
}

func withStdin(w io.Writer, object []byte, stdin io.Reader) error {
	// A bufio.Writer keeps its first error for Flush.
	buffered := bufio.NewWriterSize(w, 64<<10)
	_, _ = buffered.Write(bytes.TrimSuffix(object, []byte("}")))
	_, _ = buffered.WriteString(`,"stdin_base64":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, buffered)
	_, err := io.Copy(encoder, stdin)
	if err := errors.Join(err, encoder.Close()); err != nil {
		return fmt.Errorf("send stdin: %w", err)
	}
	_, _ = buffered.WriteString(`"}`)
	return buffered.Flush()
}
