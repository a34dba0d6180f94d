package tools

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// MaxTreeFiles bounds the files that are judged for one operation, such as the rename of a directory.
const MaxTreeFiles = 500_000

// A Change is one step of a file copy.
type Change struct {
	editor.Change
	// Content is that of a write. If it fails, the old file stays.
	Content io.Reader
	// Within, if it is set, is a resolved directory that the change's paths must not lead out of.
	Within string
}

// Apply makes a change, if the rules allow it on its paths both as they are written and where they lead.
func (a Access) Apply(ctx context.Context, change Change) error {
	entry := audit.Entry{Event: audit.Call, Tool: toolFiles, Op: string(change.Kind), Path: change.Path, From: change.From}
	if change.Mode != nil {
		entry.Mode = fmt.Sprintf("%03o", *change.Mode)
	}
	var content *newContent
	if change.Kind == editor.WriteFile {
		content = &newContent{Reader: change.Content}
	}
	return a.Do(ctx, a.Sandbox, call.Op{
		Entry: entry, Who: call.Anyone,
		Decide: func(ctx context.Context, c *call.Call) error { return change.decide(ctx, c, content) },
		Run:    func(ctx context.Context, c *call.Call) error { return c.Runner.Apply(ctx, change.Change, content) },
	})
}

// decide judges the change, and replaces its paths with the resolved ones.
func (change *Change) decide(ctx context.Context, c *call.Call, content *newContent) (err error) {
	if err := c.Connect(ctx); err != nil {
		return err
	}
	dataless := change.Kind == editor.MakeDir || change.Kind == editor.SetAttributes
	if change.MovesOrLinks() {
		// The new name reads the file. A hard link can also write it.
		oldName := policy.FileDelete
		if change.Kind == editor.MakeHardLink {
			oldName = policy.FileWrite
		}
		if change.From, err = change.resolve(ctx, c, change.From, false, func(path string) error {
			return decideAll(ctx, c, path, policy.FileRead, oldName)
		}); err != nil {
			return err
		}
	}
	if change.Kind == editor.Rename {
		info, err := c.Runner.Lstat(ctx, change.From)
		if err != nil {
			return err
		}
		dataless = info.Mode.IsDir()
	}
	follow := change.Kind == editor.SetAttributes || change.Kind == editor.WriteFile && !change.Replace || change.Kind == editor.MakeDir && change.Replace
	change.Path, err = change.resolve(ctx, c, change.Path, follow, func(path string) (err error) {
		if path != c.Entry.Path {
			c.Entry.Resolved = path
		}
		if dataless {
			err = decideMetadata(ctx, c, path)
		} else {
			err = decidePath(ctx, c, policy.FileWrite, path, content)
		}
		if err == nil && change.Mode != nil {
			err = decideMode(ctx, c, path, content)
		}
		return err
	})
	if err == nil && change.Kind == editor.Rename && dataless {
		err = decideMovedFiles(ctx, c, change.From, change.Path)
	}
	return err
}

// resolve returns where a path that is to be written leads. judge is asked about both.
func (change *Change) resolve(ctx context.Context, c *call.Call, path string, follow bool, judge func(string) error) (string, error) {
	if !strings.HasPrefix(path, "/") || strings.ContainsRune(path, 0) {
		return "", fault.New(fault.BadInput, "path must be absolute, not %.200q", path)
	}
	if err := judge(path); err != nil {
		return "", err
	}
	found, err := c.Runner.Locate(ctx, wire.Locate{Path: path, KeepLink: !follow})
	if err == nil && found.Path != path {
		err = judge(found.Path)
	}
	switch {
	case err != nil:
		return "", err
	case change.Within != "" && !strings.HasPrefix(found.Path+"/", strings.TrimSuffix(change.Within, "/")+"/"):
		return "", fault.New(fault.Forbidden, "cannot write %s: it leads to %s, outside the target %s", path, found.Path, change.Within)
	case found.Unwritable != "":
		return "", fault.New(fault.Forbidden, "%s", found.Unwritable)
	}
	return found.Path, nil
}

func decideMetadata(ctx context.Context, c *call.Call, path string) error {
	return enforceOnFile(ctx, c, nil, func(set *policy.Set, scope policy.Scope) policy.Verdict { return set.WriteMetadata(scope, path) })
}

func decideAll(ctx context.Context, c *call.Call, path string, ops ...policy.FileOp) error {
	for _, op := range ops {
		if err := enforceOnFile(ctx, c, nil, func(set *policy.Set, scope policy.Scope) policy.Verdict { return set.File(scope, op, path) }); err != nil {
			return err
		}
	}
	return nil
}

// decideMovedFiles judges the rename of a directory as that of everything in it. A file that
// one rule guards under both its names, as a .env is, may move: it stays as guarded as it was.
func decideMovedFiles(ctx context.Context, c *call.Call, from, to string) error {
	set, scope := c.Policy()
	return walk(ctx, c, from, func(name string, info editor.Info) error {
		if err := decideAll(ctx, c, from+name, policy.FileRead, policy.FileDelete); err != nil {
			return err
		}
		if v := set.File(scope, policy.FileWrite, to+name); v.Allowed || v.Rule == set.File(scope, policy.FileWrite, from+name).Rule {
			return nil
		}
		if info.Mode.IsDir() {
			return decideMetadata(ctx, c, to+name)
		}
		return decideAll(ctx, c, to+name, policy.FileWrite)
	})
}

// walk visits everything below dir, and follows no symlink. Each name is the rest of a path, from its slash.
func walk(ctx context.Context, c *call.Call, dir string, visit func(name string, info editor.Info) error) error {
	for count, dirs := 0, []string{""}; len(dirs) > 0; dirs = dirs[1:] {
		infos, err := c.Runner.LstatAll(ctx, dir+dirs[0])
		if err != nil {
			return err
		}
		if count += len(infos); count > MaxTreeFiles {
			return fault.New(fault.TooLarge, "%s holds over %d files, too many to judge: take a part of it, or run a command", dir, MaxTreeFiles)
		}
		for _, info := range infos {
			name := dirs[0] + "/" + info.Name
			if info.Mode.IsDir() {
				dirs = append(dirs, name)
			}
			if err := visit(name, info); err != nil {
				return err
			}
		}
	}
	return nil
}
