package tools

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/clip"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	toolBash       = "sandbox_bash"
	defaultTimeout = 120 * time.Second
	// maxTimeout keeps any number of seconds within a time.Duration.
	maxTimeout = 10 * 365 * 24 * time.Hour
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
	// Terminal and Shell are only for a request that streams its stdin.
	Terminal *terminalInput `json:"terminal,omitempty"`
	Shell    bool           `json:"shell,omitempty"`
	withRaw
}

// withRaw goes into the input of each tool that runs a command.
type withRaw struct {
	Raw bool `json:"raw,omitempty" jsonschema:"Keep colour codes and carriage returns. Otherwise you get what a terminal would finally show."`
}

func (in withRaw) output() call.Output {
	if in.Raw {
		return call.Masked
	}
	return call.Rendered
}

func bashTool() definition {
	return definition{
		name: toolBash, alias: "sandbox_shell", describe: describeBash, schema: schemaOf[bashInput],
		call: callBash, stream: streamBash, results: []Result{commandResult{}, jobResult{}},
		title: "Run a shell command", effects: Effects{Destructive: true, OpenWorld: true},
	}
}

func callBash(ctx context.Context, a Access, input json.RawMessage) (Result, error) {
	cmd, background, err := a.readBash(input)
	if err == nil {
		err = cmd.needsStdinStream()
	}
	switch {
	case err != nil:
		return nil, a.Fail(ctx, a.Sandbox, toolBash, err)
	case background:
		return a.startJob(ctx, cmd)
	}
	return a.collect(ctx, toolBash, cmd)
}

func streamBash(ctx context.Context, a Access, input json.RawMessage, stdout, stderr io.Writer) (Exit, error) {
	return a.streamScript(ctx, input, nil, nil, stdout, stderr)
}

// streamScript runs sandbox_bash. stdin and resizes may be nil.
func (a Access) streamScript(ctx context.Context, input json.RawMessage, stdin io.Reader, resizes Resizes, stdout, stderr io.Writer) (Exit, error) {
	cmd, background, err := a.readBash(input)
	if err == nil && stdin == nil {
		err = cmd.needsStdinStream()
	}
	if err == nil && background {
		err = fault.New(fault.BadInput, "background returns a job, so it has nothing to stream: ask for application/json")
	}
	if err != nil {
		return Exit{}, a.Fail(ctx, a.Sandbox, toolBash, err)
	}
	if cmd.terminal != nil {
		cmd.terminal.Resizes = resizes
	}
	cmd.moreStdin, cmd.stdout, cmd.stderr, cmd.output = stdin, stdout, stderr, call.Exact
	return a.run(ctx, toolBash, cmd)
}

func (a Access) readBash(input json.RawMessage) (cmd *command, background bool, err error) {
	in, err := decodeInput[bashInput](input)
	if err != nil {
		return nil, false, err
	}
	switch {
	case in.Shell && (in.Command != nil && *in.Command != "" || in.Session != ""):
		return nil, false, fault.New(fault.BadInput, "shell starts the sandbox's shell by itself: leave out command and session")
	case in.Shell:
		in.Command = new("")
	case in.Command == nil:
		return nil, false, fault.New(fault.BadInput, "command is required: give the script to run")
	}
	cmd = &command{script: *in.Command, cwd: in.Cwd, env: in.Env, output: in.output(), sessionName: in.Session, timeout: defaultTimeout}
	if cmd.shell = in.Shell; in.Terminal != nil {
		cmd.terminal, cmd.timeout = &Terminal{Type: in.Terminal.Type, Size: in.Terminal.WindowSize}, 0
	}
	if in.Background {
		cmd.timeout = a.limits().JobTimeout
	}
	if cmd.timeout, err = parseTimeout(in.Timeout, cmd.timeout); err == nil {
		cmd.stdin, err = in.stdin()
	}
	return cmd, in.Background, err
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
	return max(time.Duration(min(*seconds, maxTimeout.Seconds())*float64(time.Second)), time.Millisecond), nil
}

type commandResult struct {
	Output    string `json:"output"`
	Error     string `json:"error"`
	ExitCode  int    `json:"exit_code"`
	Truncated bool   `json:"truncated,omitempty"`
	TimedOut  bool   `json:"timed_out,omitempty"`
}

// collect runs a command, and keeps the start and the end of what it writes.
func (a Access) collect(ctx context.Context, tool string, cmd *command) (Result, error) {
	stdout, stderr := clip.New(a.limits().MaxOutputChars), clip.New(a.limits().MaxOutputChars)
	cmd.stdout, cmd.stderr = stdout, stderr
	exit, err := a.run(ctx, tool, cmd)
	if err != nil && !cmd.refusedMidway {
		return nil, err
	}
	output, outputCut := stdout.Text()
	errors, errorsCut := stderr.Text()
	result := commandResult{Output: output, Error: errors, ExitCode: exit.Code, Truncated: outputCut || errorsCut, TimedOut: exit.TimedOut}
	if err != nil {
		return nil, withOutput(err, result)
	}
	return result, nil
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
