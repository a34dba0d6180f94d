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
	"net/http"

	"github.com/sandgate/sandgate/internal/fault"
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
	response, err := c.expect(ctx, http.MethodPost, sandboxRoute(sandbox, "sandbox_bash"), http.Header{"Accept": {"application/x-ndjson"}}, body, http.StatusOK)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	for decoder := json.NewDecoder(response.Body); ; {
		var line streamLine
		if err := decoder.Decode(&line); err != nil {
			return 0, c.lost(err)
		}
		switch line.Type {
		case "chunk":
			if err := line.copyTo(stdout, stderr); err != nil {
				return 0, fmt.Errorf("write the command's %s: %w", line.Stream, err)
			}
		case "result":
			if line.Error != "" {
				return 0, &fault.Error{Code: line.Code, Message: line.Error}
			}
			return line.ExitCode, nil
		}
	}
}

type streamLine struct {
	Type     string     `json:"type"`
	Stream   string     `json:"stream"`
	Data     string     `json:"data"`
	Exact    []byte     `json:"data_base64"`
	ExitCode int        `json:"exit_code"`
	Error    string     `json:"error"`
	Code     fault.Code `json:"code"`
}

func (l streamLine) copyTo(stdout, stderr io.Writer) (err error) {
	w := stdout
	if l.Stream == "stderr" {
		w = stderr
	}
	if l.Exact != nil {
		_, err = w.Write(l.Exact)
	} else {
		_, err = io.WriteString(w, l.Data)
	}
	return err
}

// body encodes stdin while it is sent, so that an endless one meets the
// gateway's limit rather than the end of this process's memory.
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
