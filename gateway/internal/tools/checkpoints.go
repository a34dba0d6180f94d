package tools

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/checkpoints"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// LatestCheckpoint stands for the id of a sandbox's newest checkpoint. In a restore or a diff,
// it stands for the one that the newest follows, if there is one.
const LatestCheckpoint = "latest"

const maxReasonLength = 200

// opCopy is the record's name for reading a checkpoint into a new sandbox.
const opCopy = "read"

// FileChanges lists what differs between a checkpoint and a workspace.
type FileChanges struct {
	// Changes has the first ten thousand of Count.
	Changes []checkpoints.Change `json:"changes"`
	Count   int                  `json:"count"`
	// LeftAlone names paths that may differ too, but that a restore does not touch.
	LeftAlone []checkpoints.LeftOut `json:"left_alone,omitempty"`
}

// A CheckpointDiff says what has changed since a checkpoint.
type CheckpointDiff struct {
	Checkpoint checkpoints.Checkpoint `json:"checkpoint"`
	FileChanges
}

// Checkpoints lists the sandbox's checkpoints, newest first. It does not wake the sandbox.
func (a Access) Checkpoints(ctx context.Context) (list []checkpoints.Checkpoint, err error) {
	var unreadable error // It is not recorded, since a page that shows the list asks again after each new line.
	err = a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Checkpoint, Op: "list"}, Who: call.Anyone, Record: call.OnlyFailure, Urgent: true,
		Run: func(context.Context, *call.Call) error {
			var store *checkpoints.Store
			if store, unreadable = a.Sandbox.Checkpoints(); unreadable != nil {
				return nil //nolint:nilerr // It is returned below.
			}
			for _, c := range store.List() {
				list = append(list, a.maskCheckpoint(c))
			}
			return nil
		},
	})
	return list, cmp.Or(err, unreadable)
}

// TakeCheckpoint saves the workspace. An operator's checkpoint is among those that are kept longest.
func (a Access) TakeCheckpoint(ctx context.Context, reason string) (taken checkpoints.Checkpoint, err error) {
	err = a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Checkpoint, Op: "take", Reason: reason}, Who: call.Anyone, Record: call.After,
		Decide: func(ctx context.Context, c *call.Call) error {
			if n := utf8.RuneCountInString(reason); n > maxReasonLength {
				return fault.New(fault.BadInput, "reason has %d characters, over the limit of %d", n, maxReasonLength)
			}
			return c.Connect(ctx)
		},
		Run: func(ctx context.Context, c *call.Call) (err error) {
			taken, err = c.Sandbox.TakeCheckpoint(ctx, c.Runner, checkpoints.Options{Reason: reason, Client: c.Client.Name, Kept: c.Client.Operator})
			c.Entry.Target = taken.ID
			return err
		},
	})
	return a.maskCheckpoint(taken), err
}

// DiffCheckpoint says what has changed since a checkpoint. It shows the content only of files that hold no
// secrets and that the rules let the caller read.
func (a Access) DiffCheckpoint(ctx context.Context, id string) (diff CheckpointDiff, err error) {
	var from storedCheckpoint
	op := from.op("diff", id)
	op.Run = func(ctx context.Context, c *call.Call) error {
		workspace, err := c.Runner.Locate(ctx, wire.Locate{Path: c.Runner.Info.WorkingDir})
		if err != nil {
			return err
		}
		set, scope := c.Policy()
		mayShow := func(name string) bool {
			return !set.IsSecretFile(scope, name) && (c.Sandbox.Spec().LogOnly() || set.File(scope, policy.FileRead, name).Allowed)
		}
		changes, err := from.store.Diff(ctx, c.Runner, from.ID, checkpoints.DiffOptions{
			Mask: c.Sandbox.Masker().Text,
			Readable: func(name string) bool {
				below, inside := strings.CutPrefix(name, workspace.Path+"/")
				return mayShow(name) && (!inside || mayShow(path.Join(scope.Workspace, below)))
			},
		})
		diff = CheckpointDiff{Checkpoint: a.maskCheckpoint(from.Checkpoint), FileChanges: a.maskChanges(changes)}
		return err
	}
	err = a.Do(ctx, a.Sandbox, op)
	return diff, err
}

// A storedCheckpoint is the checkpoint that an operation is about.
type storedCheckpoint struct {
	checkpoints.Checkpoint
	store *checkpoints.Store
}

// op begins a file operation that finds the checkpoint id, and connects.
func (s *storedCheckpoint) op(name, id string) call.Op {
	return call.Op{
		Entry: audit.Entry{Event: audit.Call, Tool: toolFiles, Op: name, Target: id}, Who: call.Anyone, OnCheckpoints: true,
		Decide: func(ctx context.Context, c *call.Call) (err error) {
			if s.store, err = c.Sandbox.Checkpoints(); err != nil {
				return err
			}
			if id != LatestCheckpoint {
				s.Checkpoint, err = s.store.Get(id)
			} else if list := s.store.List(); len(list) > 0 {
				s.Checkpoint = list[0]
				if first, err := s.store.Get(s.Follows); err == nil && name != opCopy {
					s.Checkpoint = first
				}
			} else {
				err = fault.New(fault.NotFound, "sandbox %s has no checkpoint: take one with sandgate checkpoint create, or set checkpoints.auto", c.Sandbox.Name)
			}
			if err != nil {
				return err
			}
			c.Entry.Target = s.ID
			return c.Connect(ctx)
		},
	}
}

func (a Access) maskCheckpoint(c checkpoints.Checkpoint) checkpoints.Checkpoint {
	c.Reason, c.LeftOut = a.Sandbox.Masker().Text(c.Reason), a.maskLeftOut(c.LeftOut)
	return c
}

func (a Access) maskLeftOut(list []checkpoints.LeftOut) []checkpoints.LeftOut {
	list = slices.Clone(list)
	for i := range list {
		list[i].Path = a.Sandbox.Masker().Text(list[i].Path)
	}
	return list
}

func (a Access) maskChanges(changes checkpoints.Changes) FileChanges {
	hide := a.Sandbox.Masker().Text
	for i, change := range changes.Files {
		changes.Files[i].Path, changes.Files[i].Patch = hide(change.Path), hide(change.Patch)
	}
	return FileChanges{Changes: changes.Files, Count: changes.Count, LeftAlone: a.maskLeftOut(changes.LeftAlone)}
}
