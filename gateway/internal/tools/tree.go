package tools

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// A PlannedFile is one that a program in the sandbox is about to make or replace.
type PlannedFile struct {
	// Name is a clean path below the target.
	Name  string
	IsDir bool
	// Mode is nil unless the program will set it.
	Mode *uint32
}

// AllowWrites judges the files that a program will write in the directory target, and changes
// nothing. A directory must come before the files in it.
func (a Access) AllowWrites(ctx context.Context, target string, files []PlannedFile) error {
	return a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Call, Tool: toolFiles, Op: "write_tree", Path: target, Count: len(files)}, Who: call.Anyone, Record: call.After,
		Decide: func(ctx context.Context, c *call.Call) error {
			if err := c.Connect(ctx); err != nil {
				return err
			}
			return decideWrites(ctx, c, target, files)
		},
		Run: func(context.Context, *call.Call) error { return nil },
	})
}

func decideWrites(ctx context.Context, c *call.Call, target string, files []PlannedFile) error {
	resolveDir := func(name string) (string, error) {
		return new(Change).resolve(ctx, c, strings.TrimSuffix(target, "/")+"/"+name, true, func(dir string) error { return decideMetadata(ctx, c, dir) })
	}
	top, err := resolveDir(".")
	if err != nil {
		return err
	}
	dirs, others, modes := map[string]string{".": top}, map[string]bool{}, map[uint32]bool{}
	for _, file := range files {
		parent := dirs[path.Dir(file.Name)]
		resolved := path.Join(parent, path.Base(file.Name))
		switch {
		case parent == "" || file.IsDir && others[file.Name] || !file.IsDir && dirs[file.Name] != "":
			return fault.New(fault.BadInput, "cannot tell where %.200q would be written: list each directory once, before its files", file.Name)
		case file.IsDir:
			dirs[file.Name], err = resolveDir(file.Name)
		default:
			others[file.Name] = true
			if err = decideAll(ctx, c, resolved, policy.FileWrite); err == nil && path.Join(target, file.Name) != resolved {
				err = decideAll(ctx, c, path.Join(target, file.Name), policy.FileWrite)
			}
		}
		if err == nil && file.Mode != nil && !modes[*file.Mode] {
			modes[*file.Mode], c.Entry.Mode = true, fmt.Sprintf("%03o", *file.Mode)
			err = decideMode(ctx, c, resolved, nil)
		}
		if err != nil {
			return err
		}
	}
	c.Entry.Mode = ""
	return nil
}

// AllowReads judges source as a read, and all that is below it if a program will read it recursively.
func (a Access) AllowReads(ctx context.Context, source string, recursive bool) error {
	op := fileOp(policy.FileRead, source, nil, func(ctx context.Context, c *call.Call, approve link.Approver) error {
		found, err := c.Runner.Locate(ctx, wire.Locate{Path: source})
		if err == nil {
			err = approve(found.Path)
		}
		if err != nil || !recursive {
			return err
		}
		if info, err := c.Runner.Lstat(ctx, found.Path); err != nil || !info.Mode.IsDir() {
			return err
		}
		return walk(ctx, c, found.Path, func(name string, _ editor.Info) error { return decideAll(ctx, c, found.Path+name, policy.FileRead) })
	})
	op.Entry.Op, op.Record = "read_tree", call.After
	return a.Do(ctx, a.Sandbox, op)
}
