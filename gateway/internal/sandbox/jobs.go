package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sandgate/sandgate/gateway/internal/clients"
	"github.com/sandgate/sandgate/gateway/internal/jobs"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/state"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// jobTool is the tool that starts jobs.
	jobTool = "sandbox_bash"
	// maxSavedAddress bounds the address that a runner gives for the state directory.
	maxSavedAddress = 8 << 10
)

// RunJob starts run on r as the job j, and follows it to its end. call is its line in the record.
func (s *Sandbox) RunJob(ctx context.Context, r *link.Runner, j *jobs.Job, run wire.Run, call audit.Entry, ask func(wire.Question) error) (_ link.Exit, err error) {
	spec, address := s.Spec(), r.Info.Address
	job := link.Job{Link: s.Link, ID: j.ID, Runner: address, Ask: ask}
	run.Job = &wire.Job{ID: j.ID, Buffer: spec.Config.Limits.JobBufferBytes, Stderr: j.Preface()}
	// A local sandbox is the gateway's own child, and ends with it.
	if grace := spec.Config.Limits.DetachGrace; grace > 0 && spec.Local == nil && len(address.Name)+len(address.Socket) <= maxSavedAddress {
		if run.Job.Key, err = s.services.Dir.AttachKey(); err != nil {
			s.Log.Warn("a job will not outlast its link", "job", j.ID, "error", err)
		} else {
			job.DetachGrace, run.Job.DetachGrace = grace, grace
			j.Keep(state.Job{
				Command: s.Recorder.Redact(audit.Entry{Command: j.Command}).Command, Call: call.ID, Door: call.Door, Verdict: call.Verdict, Rule: call.Rule,
				Timeout: run.Timeout, Runner: address.Name, Socket: address.Socket, PID: address.PID,
			})
		}
	}
	if dirGone, err := r.StartJob(ctx, run); dirGone || err != nil {
		return link.Exit{DirGone: dirGone}, err
	}
	j.Started(job)
	return job.Follow(ctx, j)
}

func (s *Sandbox) saveJobs(all []state.Job) {
	if err := s.services.Dir.SaveJobs(s.Name, all); err != nil {
		s.Log.Warn("cannot save the jobs, so a restart may lose them or repeat their output", "error", err)
	}
}

// RestoreJobs begins to look for the jobs that the last gateway left. Call it before Connect,
// since a new runner ends every job that the gateway does not know.
func (s *Sandbox) RestoreJobs() {
	all, err := s.services.Dir.LoadJobs(s.Name)
	if err != nil {
		s.Log.Warn("the last gateway's jobs are lost", "error", err)
	}
	cfg, restored := s.Spec().Config, make(chan struct{})
	defer close(restored)
	for _, saved := range all {
		address := wire.RunnerAddress{Name: saved.Runner, Socket: saved.Socket, PID: saved.PID}
		job := link.Job{Link: s.Link, ID: saved.ID, Runner: address, DetachGrace: cfg.Limits.DetachGrace}
		if s.Origin.Stopped {
			job.DetachGrace = 0 // Its runner is gone, and looking for it would wake the sandbox.
		}
		s.Jobs.Restore(saved, job, cfg.Limits, func(ctx context.Context, j *jobs.Job) (link.Exit, error) {
			<-restored
			if !saved.Ended.IsZero() {
				return fetchEnded(ctx, job, j, saved)
			}
			defer s.Use()()
			return s.followRestored(ctx, job, j, saved)
		})
	}
	s.endJobsOfRemovedClients(cfg)
}

// fetchEnded gets the output of a job whose result is already in the record.
func fetchEnded(ctx context.Context, job link.Job, j *jobs.Job, saved state.Job) (link.Exit, error) {
	if _, err := job.Follow(ctx, j); err != nil {
		_, _ = fmt.Fprintln(j.Notices(), "sandgate: the job's output is no longer kept")
	}
	return link.Exit{Code: saved.ExitCode, TimedOut: saved.TimedOut}, nil
}

// followRestored follows a job to its end, and gives the record the result of the call that started it.
func (s *Sandbox) followRestored(ctx context.Context, job link.Job, j *jobs.Job, saved state.Job) (link.Exit, error) {
	// What an operator approved before the restart is asked for again.
	running := &Command{Client: saved.Client, Tool: jobTool, Text: saved.Command, Act: "job " + saved.ID, SpawnCheck: s.Spec().spawnCheck != nil}
	untrack := s.Track(ctx, running)
	job.Ask = running.Answer
	exit, err := job.Follow(ctx, j)
	approvals, _ := untrack()
	result := audit.Entry{
		Event: audit.Result, ID: saved.Call, Client: saved.Client, Door: saved.Door, Tool: jobTool, Job: saved.ID,
		Command: audit.Brief(saved.Command), Verdict: saved.Verdict, Rule: saved.Rule, Approval: approvals,
		DurationMS: audit.Milliseconds(s.services.Clock.Since(saved.Started)),
	}
	switch {
	case errors.Is(err, link.ErrDetached):
		return exit, err
	case err != nil:
		f := fault.From(err)
		exit.Code, result.Error, result.Reason = fault.ExitFailed, string(f.Code), f.Message
		j.NoteLost(err)
	case exit.TimedOut:
		exit.Code = fault.ExitTimedOut
		_, _ = fmt.Fprintf(j.Notices(), "sandgate: timed out after %v\n", saved.Timeout)
	}
	result.ExitCode, result.TimedOut = &exit.Code, exit.TimedOut
	s.Recorder.Note(result)
	return exit, err
}

func (s *Sandbox) endJobsOfRemovedClients(cfg *config.Config) {
	s.Jobs.Cancel(func(client string) error {
		if slices.ContainsFunc(cfg.Clients, func(c config.Client) bool { return c.Name == client }) {
			return nil
		}
		return clients.Removed(client)
	})
}

// LeaveJobs comes before the Close of a gateway that stops. With limits.keep_jobs_on_stop,
// it leaves the jobs that can outlive the link for the next gateway.
func (s *Sandbox) LeaveJobs() {
	if s.Spec().Config.Limits.KeepJobsOnStop && s.Jobs.Detach() {
		s.Link.KeepJobs()
	}
}
