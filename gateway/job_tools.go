package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

const (
	toolJobOutput = "sandbox_job_output"
	toolJobStop   = "sandbox_job_stop"
	// Both waits are within the 60 s after which MCP clients give up.
	defaultJobWait = 30 * time.Second
	longestJobWait = 50 * time.Second
)

type jobOutputInput struct {
	withMeta
	Job  string   `json:"job" jsonschema:"The job's id."`
	Wait *float64 `json:"wait,omitempty" jsonschema:"The most seconds to wait for new output or the job's end. 0 returns at once."`
}

type jobStopInput struct {
	withMeta
	Job string `json:"job" jsonschema:"The job's id."`
}

func jobOutputTool() tool {
	return tool{
		name: toolJobOutput, describe: describeJobOutput, call: callJobOutput, results: []Result{jobResult{}},
		schema: func() json.RawMessage { return encodeSchema(inputSchema[jobOutputInput]()) },
	}
}

func jobStopTool() tool {
	return tool{
		name: toolJobStop, describe: describeJobStop, call: callJobStop, results: []Result{jobResult{}},
		schema: func() json.RawMessage { return encodeSchema(inputSchema[jobStopInput]()) },
	}
}

// describeJobs is for the description of the tool that starts them.
func describeJobs(a *Access) string {
	timeout := a.caller.gateway.Limits().JobTimeout
	if most := a.sandbox.terms.Load().maxTimeout; most > 0 {
		timeout = min(timeout, most)
	}
	return fmt.Sprintf("For a server, or work that may take a minute or more, set background and add no &: you get a job for %s and %s, whose default timeout is %v seconds.\n", toolJobOutput, toolJobStop, timeout.Seconds())
}

func describeJobOutput(a *Access) string {
	return fmt.Sprintf(`Reads what a job has written since the last read, and tells whether it still runs or how it ended. %s with background starts a job.
It waits for new output or the job's end: %v seconds unless you give wait, and %v at most.
A read has up to %d characters of each stream, and the rest comes with the next. A finished job stays readable for an hour.`,
		toolBash, defaultJobWait.Seconds(), longestJobWait.Seconds(), a.caller.gateway.Limits().MaxOutputChars)
}

func describeJobStop(*Access) string {
	return "Ends a job and every process that it started, also those that outlived it. It then answers as " + toolJobOutput + " does."
}

func callJobOutput(ctx context.Context, a *Access, input json.RawMessage) (_ Result, err error) {
	in, err := decodeInput[jobOutputInput](input)
	if err != nil {
		return nil, err
	}
	wait := defaultJobWait
	if in.Wait != nil {
		if *in.Wait < 0 {
			return nil, fault.New(fault.BadInput, "wait must be a number of seconds from 0 up, not %v", *in.Wait)
		}
		wait = time.Duration(min(*in.Wait, longestJobWait.Seconds()) * float64(time.Second))
	}
	t := a.track(ctx, toolJobOutput, audit.Entry{Job: in.Job})
	defer func() { t.end(err) }()
	j, err := a.job(t)
	if err != nil {
		return nil, err
	}
	limits := a.caller.gateway.Limits()
	j.await(ctx, wait, min(limits.MaxOutputChars, limits.JobBufferBytes/2+1))
	return j.read(ctx, limits.MaxOutputChars)
}

func callJobStop(ctx context.Context, a *Access, input json.RawMessage) (_ Result, err error) {
	in, err := decodeInput[jobStopInput](input)
	if err != nil {
		return nil, err
	}
	t := a.track(ctx, toolJobStop, audit.Entry{Job: in.Job})
	defer func() { t.end(err) }()
	j, err := a.job(t)
	if err != nil {
		return nil, err
	}
	j.stop(ctx)
	return j.read(ctx, a.caller.gateway.Limits().MaxOutputChars)
}

// job decides on the call of t without reaching the sandbox, which may be down.
func (a *Access) job(t *trail) (*job, error) {
	tool, id := t.entry.Tool, t.entry.Job
	if id == "" {
		return nil, fault.New(fault.BadInput, "job is required: give the id that %s returned for background", toolBash)
	}
	s, locked := a.sandbox, a.sandbox.lock.locked()
	verdict := s.rules().when(locked).Tool(policy.Scope{Client: a.caller.Name(), Sandbox: s.settings.Name, Tool: tool, Locked: locked})
	if err := (&call{Access: a, tool: tool, trail: t}).enforce(verdict); err != nil {
		return nil, err
	}
	// A job can always be stopped, since it may be what fills the disk.
	if err := t.start(); err != nil && tool != toolJobStop {
		return nil, err
	}
	return s.jobs.find(a.caller.Name(), id, a.caller.gateway.clock.Now())
}

type jobResult struct {
	Job     string `json:"job"`
	Output  string `json:"output"`
	Error   string `json:"error"`
	Running bool   `json:"running"`
	// ExitCode is nil while the job runs.
	ExitCode    *int `json:"exit_code,omitempty"`
	UnreadBytes int  `json:"unread_bytes,omitempty"`
	Truncated   bool `json:"truncated,omitempty"`
	TimedOut    bool `json:"timed_out,omitempty"`
	Lost        bool `json:"lost,omitempty"`
	// fresh is set in the answer to the call that started the job.
	fresh bool
}

// take reads from a stream, with a line in place of what was dropped.
func (r *jobResult) take(stream *backlog.Buffer, chars int) string {
	text, dropped := stream.Take(chars)
	if dropped == 0 {
		return text
	}
	r.Truncated = true
	return fmt.Sprintf("[sandgate: %d bytes dropped here; read more often, or send the output to a file]\n%s", dropped, text)
}

func (r jobResult) Failed() bool { return r.TimedOut || r.Lost }

func (r jobResult) Text() string {
	var text string
	if r.Output != "" {
		text = strings.TrimSuffix(r.Output, "\n") + "\n"
	}
	if r.Error != "" {
		text += "[stderr]\n" + strings.TrimSuffix(r.Error, "\n") + "\n"
	}
	return text + "[" + r.state() + "]"
}

func (r jobResult) state() string {
	var state string
	switch {
	case r.fresh:
		return fmt.Sprintf("%s has started. Call %s with job %[1]q for its output and exit code, or %[3]s to end it.", r.Job, toolJobOutput, toolJobStop)
	case r.Running && r.UnreadBytes == 0:
		return fmt.Sprintf("%s is still running. Call %s again to wait for more, or %s to end it.", r.Job, toolJobOutput, toolJobStop)
	case r.Running:
		state = "is still running."
	case r.Lost:
		state = "was lost with its sandbox's connection. Check what it had done before you start it again."
	case r.TimedOut:
		state = fmt.Sprintf("timed out, with exit code %d.", *r.ExitCode)
	default:
		state = fmt.Sprintf("has ended with exit code %d.", *r.ExitCode)
	}
	if r.UnreadBytes > 0 {
		state += fmt.Sprintf(" %d more bytes are unread: call %s again for them.", r.UnreadBytes, toolJobOutput)
	}
	return r.Job + " " + state
}
