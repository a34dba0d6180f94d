package sandbox

import (
	"context"
	"sync"

	"github.com/sandgate/sandgate/gateway/internal/checkpoints"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
)

// Checkpoints returns the store of the workspace that the sandbox now has. A name can stand for another
// workspace after a reload or a restart, and one project's files must not be restored into the next.
func (s *Sandbox) Checkpoints() (*checkpoints.Store, error) {
	dir, err := s.services.Dir.CheckpointsDir(s.Name, s.Spec().workspace())
	if err != nil {
		return nil, err
	}
	open, _ := s.stores.LoadOrStore(dir, sync.OnceValues(func() (*checkpoints.Store, error) { return checkpoints.Open(dir) }))
	store, err := open.(func() (*checkpoints.Store, error))()
	if err != nil {
		s.stores.Delete(dir) // The next call tries again.
	}
	return store, err
}

// workspace tells the sandbox's working directory from those of other containers and hosts.
func (spec *Spec) workspace() string {
	switch {
	case spec.Provisioner != nil:
		return "template"
	case spec.Docker != nil:
		return "docker " + spec.Docker.Container + " " + spec.WorkingDir
	case spec.Kubernetes != nil:
		k := spec.Kubernetes
		return "kubernetes " + k.Context + " " + k.Namespace + " " + k.Pod + " " + k.Container + " " + spec.WorkingDir
	case spec.SSH != nil:
		return "ssh " + spec.SSH.Host + " " + spec.WorkingDir
	}
	return "local " + spec.WorkingDir
}

// Checkpoint takes a checkpoint within the sandbox's limits, which it sets in options, and records the outcome.
func (s *Sandbox) Checkpoint(ctx context.Context, runner *link.Runner, options checkpoints.Options) (checkpoints.Checkpoint, error) {
	taken, err := s.TakeCheckpoint(ctx, runner, options)
	e := audit.Entry{Event: audit.Checkpoint, Op: "take", Client: options.Client, Target: taken.ID, Reason: options.Reason}
	if err != nil {
		f := fault.From(err)
		e.Error, e.Reason = string(f.Code), f.Message
	}
	// A sandbox can have checkpoints taken at any rate, by starting programs that discard work.
	_, _ = s.Recorder.RecordWithin(events.Quota{Kind: audit.Checkpoint}, e)
	return taken, err
}

// TakeCheckpoint is [Sandbox.Checkpoint] for an operation that writes its own line in the record.
func (s *Sandbox) TakeCheckpoint(ctx context.Context, runner *link.Runner, options checkpoints.Options) (checkpoints.Checkpoint, error) {
	store, err := s.Checkpoints()
	if err != nil {
		return checkpoints.Checkpoint{}, err
	}
	limits := s.Spec().Checkpoints
	options.Keep, options.MaxSize = limits.Keep, limits.MaxSize.Bytes()
	// The reason may quote a command, and every client of the sandbox can read it.
	options.Reason = audit.Entry{Reason: options.Reason}.Redacted(s.recordMasker().Text, s.Spec().SecretEnv...).Reason
	return store.Take(ctx, runner, options)
}
