package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/jobs"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
)

const (
	toolJobOutput = "sandbox_job_output"
	toolJobStop   = "sandbox_job_stop"
	// Both waits are within the 60 s after which MCP clients give up.
	defaultJobWait = 30 * time.Second
	maxJobWait     = 50 * time.Second
	// The longest grace leaves a stop within those 60 s too.
	defaultGrace = 500 * time.Millisecond
	maxGrace     = 30 * time.Second
)

type jobOutputInput struct {
	withMeta
	Job    string   `json:"job" jsonschema:"The job's id."`
	Wait   *float64 `json:"wait,omitempty" jsonschema:"The most seconds to wait for new output or the job's end. 0 returns at once."`
	Cursor string   `json:"cursor,omitempty" jsonschema:"The cursor of an earlier result, to read from there again. By default a read goes on where the last one ended."`
}

type jobStopInput struct {
	withMeta
	Job   string   `json:"job" jsonschema:"The job's id."`
	Grace *float64 `json:"grace,omitempty" jsonschema:"The seconds from SIGTERM to SIGKILL, in which a server can save its work: 0.5 by default, 30 at most."`
}

func jobOutputTool() definition {
	return definition{
		name: toolJobOutput, describe: describeJobOutput, schema: schemaOf[jobOutputInput], call: callJobOutput, results: []Result{jobResult{}},
		title: "Read a job's output", effects: Effects{ReadOnly: true},
	}
}

func jobStopTool() definition {
	return definition{
		name: toolJobStop, describe: describeJobStop, schema: schemaOf[jobStopInput], call: callJobStop, results: []Result{jobResult{}},
		title: "Stop a job", effects: Effects{Destructive: true, Idempotent: true},
	}
}

// startJob runs cmd in the background, and returns once its process exists. Only
// that wait counts against the client's limits, and not the job itself.
func (a Access) startJob(ctx context.Context, cmd *command) (Result, error) {
	ctx, done, err := a.Admit(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	j, jobCtx, err := a.Sandbox.Jobs.Add(ctx, a.Client.Name, a.limits())
	if err != nil {
		return nil, a.Fail(ctx, a.Sandbox, toolBash, err)
	}
	j.Command, j.StartTime = a.listedCommand(cmd), a.Clock.Now()
	// A job's output is masked and rendered as it is read, so that a cursor can count the command's own bytes.
	j.Render, cmd.output = cmd.output == call.Rendered, call.Exact
	cmd.job, cmd.stderr = j, j.Notices()
	if err := a.Sandbox.Jobs.Start(ctx, j, a.limits(), func() (link.Exit, error) {
		exit, err := a.run(jobCtx, toolBash, cmd)
		if err != nil {
			j.NoteLost(err)
		}
		return link.Exit{Code: exit.Code, TimedOut: exit.TimedOut}, err
	}); err != nil {
		return nil, err
	}
	return jobResult{Report: jobs.Report{Job: j.ID, Running: true, Cursor: jobs.Cursor{}.String()}, justStarted: true}, nil
}

func callJobOutput(ctx context.Context, a Access, input json.RawMessage) (Result, error) {
	in, err := decodeInput[jobOutputInput](input)
	seconds := *cmp.Or(in.Wait, new(defaultJobWait.Seconds()))
	if err == nil && seconds < 0 {
		err = fault.New(fault.BadInput, "wait must be a number of seconds from 0 up, not %v", seconds)
	}
	var from *jobs.Cursor
	if err == nil {
		from, err = jobs.ParseCursor(in.Cursor)
	}
	if err != nil {
		return nil, a.Fail(ctx, a.Sandbox, toolJobOutput, err)
	}
	return a.readJob(ctx, toolJobOutput, in.Job, from, call.Before, func(ctx context.Context, j *jobs.Job) {
		wait, limits := time.Duration(min(seconds, maxJobWait.Seconds())*float64(time.Second)), a.limits()
		j.Wait(ctx, from, wait, min(limits.MaxOutputChars, limits.JobBufferBytes/2+1))
	})
}

func callJobStop(ctx context.Context, a Access, input json.RawMessage) (Result, error) {
	in, err := decodeInput[jobStopInput](input)
	seconds := *cmp.Or(in.Grace, new(defaultGrace.Seconds()))
	if err == nil && (seconds < 0 || seconds > maxGrace.Seconds()) {
		err = fault.New(fault.BadInput, "grace must be a number of seconds from 0 to %v, not %v", maxGrace.Seconds(), seconds)
	}
	grace := time.Duration(seconds * float64(time.Second))
	if err != nil {
		return nil, a.Fail(ctx, a.Sandbox, toolJobStop, err)
	}
	// A job can be stopped with the disk full, since it may be what fills it.
	return a.readJob(ctx, toolJobStop, in.Job, nil, call.BeforeIfPossible, func(ctx context.Context, j *jobs.Job) { j.Stop(ctx, grace) })
}

// readJob calls first on one of the caller's jobs, and then takes the job's output. The sandbox may be down.
func (a Access) readJob(ctx context.Context, tool, id string, from *jobs.Cursor, record call.Recording, first func(context.Context, *jobs.Job)) (result Result, err error) {
	if id == "" {
		return nil, a.Fail(ctx, a.Sandbox, tool, fault.New(fault.BadInput, "job is required: give the id that %s returned for background", toolBash))
	}
	err = a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Call, Tool: tool, Job: id}, Who: call.Anyone, Record: record,
		Run: func(ctx context.Context, _ *call.Call) error {
			j, err := a.Sandbox.Jobs.Find(a.Client.Name, id)
			if err != nil {
				return err
			}
			// A caller that has left takes no output, so the next read gets it.
			if first(ctx, j); ctx.Err() != nil {
				return context.Cause(ctx)
			}
			r, masker := j.Read(from, a.limits().MaxOutputChars), a.Sandbox.Masker()
			r.Output, r.Error = masker.Text(r.Output), masker.Text(r.Error) // Rendering may have joined a secret's parts.
			result = jobResult{Report: r}
			return nil
		},
	})
	return result, err
}

type jobResult struct {
	jobs.Report
	justStarted bool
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
	case r.justStarted:
		return fmt.Sprintf("%s has started. Call %s with job %[1]q for its output and exit code, or %[3]s to end it.", r.Job, toolJobOutput, toolJobStop)
	case r.Running && r.UnreadBytes == 0:
		return fmt.Sprintf("%s is still running. Call %s again to wait for more, or %s to end it.", r.Job, toolJobOutput, toolJobStop)
	case r.Running:
		state = "is still running."
	case r.Lost:
		state = fmt.Sprintf("was lost (%s). Check what it had done before you start it again.", r.Reason)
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
