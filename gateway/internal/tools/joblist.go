package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/jobs"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	toolJobList = "sandbox_job_list"
	// maxListedCommand is how many bytes of a job's command a listing shows.
	maxListedCommand = 1 << 10
)

type jobListInput struct{ withMeta }

func jobListTool() definition {
	return definition{
		name: toolJobList, describe: describeJobList, schema: schemaOf[jobListInput], call: callJobList, results: []Result{jobListResult{}},
		title: "List your jobs", effects: Effects{ReadOnly: true},
	}
}

func describeJobList(Access) string {
	return summaries[toolJobList] + " It takes none of their output, which " + toolJobOutput + " reads."
}

func callJobList(ctx context.Context, a Access, input json.RawMessage) (result Result, err error) {
	if _, err := decodeInput[jobListInput](input); err != nil {
		return nil, a.Fail(ctx, a.Sandbox, toolJobList, err)
	}
	err = a.Do(ctx, a.Sandbox, call.Op{
		// As with a stop, a full disk must not hide the job that fills it.
		Entry: audit.Entry{Event: audit.Call, Tool: toolJobList}, Who: call.Anyone, Record: call.BeforeIfPossible,
		Run: func(context.Context, *call.Call) error {
			result = jobListResult{a.jobSummaries(false)}
			return nil
		},
	})
	return result, err
}

// Jobs lists the caller's jobs or, for an operator, everyone's. It wakes no sandbox.
func (a Access) Jobs(ctx context.Context) (list []jobs.Summary, err error) {
	err = a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Job, Op: "list"}, Who: call.Anyone, Record: call.OnlyFailure, Urgent: true,
		Run: func(context.Context, *call.Call) error {
			list = a.jobSummaries(a.Client.Operator)
			return nil
		},
	})
	return list, err
}

// StopJob ends any client's job, if the caller is an operator. The job's output stays for its owner.
func (a Access) StopJob(ctx context.Context, id string) (stopped jobs.Summary, err error) {
	var job *jobs.Job
	err = a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Job, Op: "stop", Job: id}, Record: call.BeforeIfPossible, Urgent: true,
		Who: call.Operator("stop a job without " + toolJobStop),
		Decide: func(_ context.Context, c *call.Call) (err error) {
			if job, err = a.anyonesJob(id); err == nil {
				c.Entry.Target = job.Summary().Client
			}
			return err
		},
		Run: func(ctx context.Context, _ *call.Call) error {
			job.NoteAtEnd(fmt.Sprintf("sandgate: the operator %q stops this job", a.Client.Name))
			job.Stop(ctx, defaultGrace)
			stopped = a.summarize(job)
			return nil
		},
	})
	return stopped, err
}

func (a Access) anyonesJob(id string) (*jobs.Job, error) {
	all := a.Sandbox.Jobs.All()
	if i := slices.IndexFunc(all, func(j *jobs.Job) bool { return j.ID == id }); i >= 0 {
		return all[i], nil
	}
	return nil, fault.New(fault.NotFound, "sandbox %s has no job %.80q: sandgate jobs %[1]s lists the ones it has", a.Sandbox.Name, id)
}

func (a Access) jobSummaries(everyones bool) []jobs.Summary {
	list := []jobs.Summary{}
	for _, j := range a.Sandbox.Jobs.All() {
		if everyones || j.Summary().Client == a.Client.Name {
			list = append(list, a.summarize(j))
		}
	}
	return list
}

// summarize also hides the secrets that have become known since the job's start.
func (a Access) summarize(j *jobs.Job) jobs.Summary {
	s := j.Summary()
	s.Command = a.Sandbox.Masker().Text(s.Command)
	if s.Client != a.Client.Name { // Its owner knows any token of the gateway's that is in it, but an operator may not.
		s.Command = a.Sandbox.Recorder.Redact(audit.Entry{Command: s.Command}).Command
	}
	return s
}

// listedCommand returns the start of cmd, without secrets or what has the form of a credential.
func (a Access) listedCommand(cmd *command) string {
	a.Sandbox.LearnSecrets(cmd.envList())
	text := audit.Entry{Command: cmd.text()}.Redacted(a.Sandbox.Masker().Text, a.Sandbox.Spec().SecretEnv...).Command
	if len(text) > maxListedCommand {
		return strings.ToValidUTF8(text[:maxListedCommand], "") + "…"
	}
	return text
}

type jobListResult struct {
	Jobs []jobs.Summary `json:"jobs"`
}

func (jobListResult) Failed() bool { return false }

func (r jobListResult) Text() string {
	if len(r.Jobs) == 0 {
		return "You have no jobs in this sandbox."
	}
	var lines []string
	for _, j := range r.Jobs {
		lines = append(lines, fmt.Sprintf("%s, started %s, %s: %q", j.Job, j.Started.Format(time.RFC3339), j.State(), j.Command))
	}
	return strings.Join(lines, "\n")
}
