package gateway

import (
	"cmp"
	"context"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/checkpoints"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/fault"
)

// LatestCheckpoint stands for the id of a sandbox's newest checkpoint. In a restore or a diff,
// it stands for the one that the newest follows, if there is one.
const LatestCheckpoint = tools.LatestCheckpoint

// These types are defined, with their fields, in the packages that own them.
type (
	// A Checkpoint is a copy of a sandbox's workspace that the gateway keeps.
	Checkpoint = checkpoints.Checkpoint
	// LeftOut is a path that a checkpoint does not hold.
	LeftOut = checkpoints.LeftOut
	// A FileChange is one path that differs between a checkpoint and a workspace.
	FileChange = checkpoints.Change
	// FileChanges lists all that differs.
	FileChanges = tools.FileChanges
	// A CheckpointDiff says what has changed since a checkpoint.
	CheckpointDiff = tools.CheckpointDiff
	// A Restoration says what restoring a checkpoint changed.
	Restoration = tools.Restoration
)

// Checkpoints lists the sandbox's checkpoints, newest first. It does not wake the sandbox.
func (a *Access) Checkpoints(ctx context.Context) ([]Checkpoint, error) {
	return a.tools().Checkpoints(ctx)
}

// TakeCheckpoint saves the workspace, and changes nothing in it.
func (a *Access) TakeCheckpoint(ctx context.Context, reason string) (Checkpoint, error) {
	return a.tools().TakeCheckpoint(ctx, reason)
}

// DiffCheckpoint says what has changed since a checkpoint, with the sandbox's secrets hidden.
func (a *Access) DiffCheckpoint(ctx context.Context, id string) (CheckpointDiff, error) {
	return a.tools().DiffCheckpoint(ctx, id)
}

// RestoreCheckpoint takes a checkpoint, and then puts back the one called id. If the rules deny any change, it makes none.
func (a *Access) RestoreCheckpoint(ctx context.Context, id string) (Restoration, error) {
	return a.tools().RestoreCheckpoint(ctx, id)
}

// createFrom makes a sandbox with the files of the checkpoint want.From. One that fails leaves nothing behind.
func (c *Caller) createFrom(ctx context.Context, want Creation, progress func(string)) (created *sandbox.Sandbox, err error) {
	name, id, _ := strings.Cut(want.From, "@")
	if name == "" || id == "" {
		return nil, fault.New(fault.BadInput, "from must name a checkpoint as SANDBOX@ID, such as base@latest, not %.200q", want.From)
	}
	source, err := c.gateway.sandboxes.Find(c.client, name)
	if err != nil {
		return nil, err
	}
	want.Template = cmp.Or(want.Template, source.Origin.Template)
	err = tools.Access{Caller: c.caller(), Sandbox: source}.CopyCheckpoint(ctx, id, func(ctx context.Context) (_ *sandbox.Sandbox, err error) {
		created, err = c.create(ctx, want, progress)
		return created, err
	})
	if err != nil && created != nil {
		if err := c.gateway.sandboxes.Remove(context.WithoutCancel(ctx), created); err != nil {
			created.Log.Warn("a sandbox that did not get its checkpoint's files is left over", "error", err)
		}
	}
	return created, err
}
