package gateway

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/clip"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	toolBash       = "sandbox_bash"
	defaultTimeout = 120 * time.Second
	// longestTimeout keeps any number of seconds within a time.Duration.
	longestTimeout = 10 * 365 * 24 * time.Hour
)

type bashInput struct {
	withMeta
	Command     *string           `json:"command" jsonschema:"The script to run."`
	Timeout     *float64          `json:"timeout,omitempty" jsonschema:"Seconds after which the command and all that it started are killed."`
	Cwd         string            `json:"cwd,omitempty" jsonschema:"The absolute path of the directory to start in."`
	Env         map[string]string `json:"env,omitempty" jsonschema:"Environment variables to add."`
	Stdin       string            `json:"stdin,omitempty" jsonschema:"Text for the command's standard input, which is otherwise empty."`
	StdinBase64 string            `json:"stdin_base64,omitempty"`
	Session     string            `json:"session,omitempty" jsonschema:"Any name. Calls with the same one keep their directory and exported variables."`
	Background  bool              `json:"background,omitempty" jsonschema:"Return a job at once, and leave the command running."`
}

func bashTool() tool {
	return tool{
		name: toolBash, alias: "sandbox_shell", describe: describeBash, call: callBash, stream: streamBash,
		results: []Result{commandResult{}, jobResult{}},
		schema:  func() json.RawMessage { return encodeSchema(inputSchema[bashInput]()) },
	}
}

func callBash(ctx context.Context, a *Access, input json.RawMessage) (Result, error) {
	in, err := decodeInput[bashInput](input)
	if err != nil {
		return nil, err
	}
	run := func(ctx context.Context, cmd command) (Exit, error) { return in.run(ctx, a, cmd) }
	if in.Background {
		return a.startJob(ctx, command{timeout: a.caller.gateway.Limits().JobTimeout}, run)
	}
	return a.collect(func(stdout, stderr io.Writer) (Exit, error) {
		return run(ctx, command{timeout: defaultTimeout, stdout: stdout, stderr: stderr})
	})
}

func streamBash(ctx context.Context, a *Access, input json.RawMessage, stdout, stderr io.Writer) (Exit, error) {
	in, err := decodeInput[bashInput](input)
	if err != nil {
		return Exit{}, err
	}
	if in.Background {
		return Exit{}, fault.New(fault.BadInput, "background returns a job, so it has nothing to stream: ask for application/json")
	}
	return in.run(ctx, a, command{timeout: defaultTimeout, stdout: stdout, stderr: stderr})
}

// run completes cmd, which has its writers and its default timeout, and runs it.
func (in bashInput) run(ctx context.Context, a *Access, cmd command) (_ Exit, err error) {
	if in.Command == nil {
		return Exit{}, fault.New(fault.BadInput, "command is required: give the script to run")
	}
	cmd.script, cmd.cwd, cmd.env = *in.Command, in.Cwd, in.Env
	if cmd.timeout, err = parseTimeout(in.Timeout, cmd.timeout); err != nil {
		return Exit{}, err
	}
	if cmd.stdin, err = in.stdin(); err != nil {
		return Exit{}, err
	}
	if in.Session != "" {
		if !in.Background {
			return a.runInSession(ctx, in.Session, cmd)
		}
		if err := a.borrowSession(in.Session, &cmd); err != nil {
			return Exit{}, err
		}
	}
	return a.run(ctx, toolBash, cmd)
}

func (in bashInput) stdin() ([]byte, error) {
	if in.StdinBase64 == "" {
		return []byte(in.Stdin), nil
	}
	if in.Stdin != "" {
		return nil, fault.New(fault.BadInput, "give stdin or stdin_base64, not both")
	}
	data, err := base64.StdEncoding.DecodeString(in.StdinBase64)
	if err != nil {
		return nil, fault.New(fault.BadInput, "stdin_base64 is not base64: %v", err)
	}
	return data, nil
}

func parseTimeout(seconds *float64, otherwise time.Duration) (time.Duration, error) {
	if seconds == nil {
		return otherwise, nil
	}
	if *seconds <= 0 {
		return 0, fault.New(fault.BadInput, "timeout must be a number of seconds above 0, not %v", *seconds)
	}
	return max(time.Duration(min(*seconds, longestTimeout.Seconds())*float64(time.Second)), time.Millisecond), nil
}

type commandResult struct {
	Output    string `json:"output"`
	Error     string `json:"error"`
	ExitCode  int    `json:"exit_code"`
	Truncated bool   `json:"truncated,omitempty"`
	TimedOut  bool   `json:"timed_out,omitempty"`
}

// collect keeps the head and tail of what a command writes.
func (a *Access) collect(run func(stdout, stderr io.Writer) (Exit, error)) (Result, error) {
	limit := a.caller.gateway.Limits().MaxOutputChars
	stdout, stderr := clip.New(limit), clip.New(limit)
	// Masking comes first, since a cut could leave half of a secret.
	maskedOut, maskedErr := a.sandbox.secrets.Writer(stdout), a.sandbox.secrets.Writer(stderr)
	exit, err := run(maskedOut, maskedErr)
	if err = cmp.Or(err, maskedOut.Flush(), maskedErr.Flush()); err != nil {
		return nil, err
	}
	output, outputCut := stdout.Text()
	errors, errorsCut := stderr.Text()
	return commandResult{Output: output, Error: errors, ExitCode: exit.Code, Truncated: outputCut || errorsCut, TimedOut: exit.TimedOut}, nil
}

func (r commandResult) Failed() bool { return r.TimedOut }

func (r commandResult) Text() string {
	var b strings.Builder
	add := func(text string) {
		if b.Len() > 0 && !strings.HasSuffix(b.String(), "\n") {
			b.WriteByte('\n')
		}
		b.WriteString(text)
	}
	add(r.Output)
	if r.Error != "" {
		add("[stderr]\n" + r.Error)
	}
	if r.ExitCode != 0 || b.Len() == 0 {
		add(fmt.Sprintf("[exit code %d]", r.ExitCode))
	}
	return b.String()
}
