package tools

import (
	"context"
	"path"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// Directories returns where relative paths start, and what ~ stands for.
func (a Access) Directories(ctx context.Context) (working, home string, err error) {
	err = a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Call, Tool: toolFiles, Op: "connect"}, Who: call.Anyone, Record: call.After,
		Decide: func(ctx context.Context, c *call.Call) error { return c.Connect(ctx) },
		Run: func(_ context.Context, c *call.Call) error {
			working, home = c.Runner.Info.WorkingDir, c.Runner.Info.Home
			return nil
		},
	})
	return working, home, err
}

// Stat describes the file that name leads to, and returns its resolved path.
func (a Access) Stat(ctx context.Context, name string) (info editor.Info, resolved string, err error) {
	err = a.look(ctx, "stat", wire.Locate{Path: name}, func(ctx context.Context, r *link.Runner, found string) (err error) {
		resolved = found
		info, err = r.Lstat(ctx, found)
		info.Name = path.Base(name)
		return err
	})
	return info, resolved, err
}

// Lstat describes a file, or a symlink itself.
func (a Access) Lstat(ctx context.Context, name string) (info editor.Info, err error) {
	err = a.look(ctx, "stat", wire.Locate{Path: name, KeepLink: true}, func(ctx context.Context, r *link.Runner, found string) (err error) {
		info, err = r.Lstat(ctx, found)
		return err
	})
	return info, err
}

// ListDir describes a directory's entries, sorted by name.
func (a Access) ListDir(ctx context.Context, dir string) (infos []editor.Info, err error) {
	err = a.look(ctx, "list", wire.Locate{Path: dir}, func(ctx context.Context, r *link.Runner, found string) (err error) {
		infos, err = r.LstatAll(ctx, found)
		return err
	})
	return infos, err
}

// look calls ask with a path's resolved form, if both may be read. It takes one line in the record.
func (a Access) look(ctx context.Context, name string, where wire.Locate, ask func(context.Context, *link.Runner, string) error) error {
	op := fileOp(policy.FileRead, where.Path, nil, func(ctx context.Context, c *call.Call, approve link.Approver) error {
		found, err := c.Runner.Locate(ctx, where)
		if err == nil {
			err = approve(found.Path)
		}
		if err != nil {
			return err
		}
		return ask(ctx, c.Runner, found.Path)
	})
	op.Entry.Op, op.Record = name, call.After
	return a.Do(ctx, a.Sandbox, op)
}
