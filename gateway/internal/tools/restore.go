package tools

import (
	"context"
	"fmt"
	"path"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/checkpoints"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// A Restoration says what restoring a checkpoint changed.
type Restoration struct {
	Restored checkpoints.Checkpoint `json:"restored"`
	// Before holds the workspace as it was. Restoring that one undoes this.
	Before checkpoints.Checkpoint `json:"before"`
	FileChanges
}

// RestoreCheckpoint takes a checkpoint, and then puts back the one called id. If the rules deny any change, it makes none.
func (a Access) RestoreCheckpoint(ctx context.Context, id string) (r Restoration, err error) {
	var from storedCheckpoint
	op := from.op("restore", id)
	find := op.Decide
	op.Who = mayRestore
	// The changes are judged ahead as well, so that a refusal leaves no checkpoint for the next undo to go back to.
	op.Decide = func(ctx context.Context, c *call.Call) error {
		if err := find(ctx, c); err != nil {
			return err
		}
		return from.store.Check(ctx, c.Runner, from.ID, restoreJudge(ctx, c))
	}
	op.Run = func(ctx context.Context, c *call.Call) error {
		before, err := c.Sandbox.Checkpoint(ctx, c.Runner, checkpoints.Options{
			Reason: "before restoring " + from.ID, Client: c.Client.Name, Kept: c.Client.Operator, Restoring: from.ID,
		})
		if err != nil {
			return fault.New(fault.From(err).Code, "nothing was restored, since the workspace could not be saved first: %v", err)
		}
		changes, err := from.store.Restore(ctx, c.Runner, from.ID, before.ID, restoreJudge(ctx, c))
		if err != nil {
			failure := *fault.From(err)
			failure.Message += fmt.Sprintf("\nThe checkpoint to restore is %s, and %s holds the workspace as it was.", from.ID, before.ID)
			return &failure
		}
		c.Entry.Count = changes.Count
		r = Restoration{Restored: a.maskCheckpoint(from.Checkpoint), Before: a.maskCheckpoint(before), FileChanges: a.maskChanges(changes)}
		return nil
	}
	err = a.Do(ctx, a.Sandbox, op)
	return r, err
}

func mayRestore(client config.Client, s *sandbox.Sandbox) error {
	if s.Origin.Template == "" {
		return nil
	}
	return call.Owner("restore")(client, s)
}

// CopyCheckpoint gives the files of the checkpoint id to the sandbox that create makes. Each is
// judged as a read in this sandbox and as a write in that one. create is called only if id exists.
func (a Access) CopyCheckpoint(ctx context.Context, id string, create func(context.Context) (*sandbox.Sandbox, error)) error {
	var from storedCheckpoint
	op := from.op(opCopy, id)
	op.Run = func(ctx context.Context, source *call.Call) error {
		workspace, err := source.Runner.Locate(ctx, wire.Locate{Path: source.Runner.Info.WorkingDir})
		if err != nil {
			return err
		}
		target, err := create(ctx)
		if err != nil {
			return err
		}
		return a.Do(ctx, target, call.Op{
			Entry: audit.Entry{Event: audit.Call, Tool: toolFiles, Op: "restore", Target: a.Sandbox.Name + "@" + from.ID}, Who: mayRestore, OnCheckpoints: true,
			Decide: func(ctx context.Context, c *call.Call) error { return c.Connect(ctx) },
			Run: func(ctx context.Context, c *call.Call) error {
				store, err := target.Checkpoints()
				if err != nil {
					return err
				}
				mayWrite := restoreJudge(ctx, c)
				changes, err := store.RestoreFrom(ctx, c.Runner, from.store, from.ID, func(w checkpoints.Write) error {
					if err := mayWrite(w); err != nil || w.Removes {
						return err
					}
					if !w.Outside {
						w.Root = workspace.Path
					}
					return enforceOnWrite(ctx, source, w, func(set *policy.Set, scope policy.Scope, name string) policy.Verdict {
						return set.File(scope, policy.FileRead, name)
					})
				})
				c.Entry.Count = changes.Count
				return err
			},
		})
	}
	return a.Do(ctx, a.Sandbox, op)
}

// restoreJudge returns what holds each change of a restore to the sandbox's rules and writable directories.
func restoreJudge(ctx context.Context, c *call.Call) func(checkpoints.Write) error {
	checkedRoot := ""
	return func(w checkpoints.Write) error {
		if w.Outside && w.Root != checkedRoot {
			if err := checkGitDirWritable(ctx, c, w.Root); err != nil {
				return err
			}
			checkedRoot = w.Root
		}
		return enforceOnWrite(ctx, c, w, func(set *policy.Set, scope policy.Scope, name string) policy.Verdict {
			switch {
			// A person may take back a git init, although the rules keep a client from removing .git.
			case w.IsDir && (!w.Removes || c.Client.Operator):
				return set.WriteMetadata(scope, name)
			case w.Removes:
				return set.File(scope, policy.FileDelete, name)
			}
			return set.Restore(scope, name, w.Replaces)
		})
	}
}

// checkGitDirWritable is for a git directory outside the workspace. A file in the workspace can name any such
// directory, so a client must be allowed to write there. An operator is held only by the writable setting.
func checkGitDirWritable(ctx context.Context, c *call.Call, dir string) error {
	if info := c.Runner.Info; info.Isolation == "namespaces" || c.Client.Operator && !info.WriteConfinement {
		return nil // Within namespaces, the git directory is the sandbox's own copy.
	}
	found, err := c.Runner.Locate(ctx, wire.Locate{Path: dir})
	if err == nil && found.Unwritable != "" {
		return fault.New(fault.Forbidden, "nothing was restored: %s", found.Unwritable)
	}
	return err
}

// enforceOnWrite judges a path both by the workspace's name and by where that leads. An approval is bound to the checkpoint.
func enforceOnWrite(ctx context.Context, c *call.Call, w checkpoints.Write, judge func(*policy.Set, policy.Scope, string) policy.Verdict) error {
	roots := []string{w.Root}
	if named := c.Runner.Info.WorkingDir; !w.Outside && named != w.Root {
		roots = append(roots, named)
	}
	for _, root := range roots {
		name := path.Join(root, w.Name)
		if err := c.Enforce(ctx, sandbox.Act{
			Decide: func() (policy.Decision, error) {
				return c.Decide(func(set *policy.Set, scope policy.Scope) policy.Verdict { return judge(set, scope, name) }), nil
			},
			Describe: func(held []policy.Verdict) (approvals.Request, error) {
				act := c.Entry.Op + " all of checkpoint " + c.Entry.Target
				return approvals.Request{Command: act + "\n# such as: " + held[0].Command, Act: act}, nil
			},
		}); err != nil {
			return err
		}
	}
	return nil
}
