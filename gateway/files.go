package gateway

import (
	"context"
	"io"
	"strings"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/policy"
)

const toolFiles = "files"

// A File is a directory's entries, or a body that the caller must close.
type File struct {
	IsDir   bool
	Entries []editor.Entry
	Body    io.ReadCloser
}

// beginFile judges path as it is written. approve judges where its symlinks lead.
func (a *Access) beginFile(ctx context.Context, t *trail, op policy.FileOp, path string) (c *call, approve link.Approver, err error) {
	if !strings.HasPrefix(path, "/") || strings.ContainsRune(path, 0) {
		return nil, nil, fault.New(fault.BadInput, "path must be absolute, not %.200q", path)
	}
	if c, err = a.begin(ctx, t); err != nil {
		return nil, nil, err
	}
	if err := c.decideFile(op, path); err != nil {
		return nil, nil, err
	}
	return c, func(resolved string) error {
		if resolved == path {
			return nil
		}
		return c.decideFile(op, resolved)
	}, t.start()
}

// ReadFile opens a file or lists a directory. The body lasts as long as ctx.
func (a *Access) ReadFile(ctx context.Context, path string) (_ *File, err error) {
	defer a.sandbox.use()()
	t := a.track(ctx, toolFiles, audit.Entry{Op: string(policy.FileRead), Path: path})
	defer func() { t.end(err) }()
	c, approve, err := a.beginFile(ctx, t, policy.FileRead, path)
	if err != nil {
		return nil, err
	}
	body, entries, err := c.runner.Read(ctx, path, approve)
	if err != nil {
		return nil, err
	}
	if body == nil {
		return &File{IsDir: true, Entries: entries}, nil
	}
	return &File{Body: usedBody{body, a.sandbox.use()}}, nil
}

// A usedBody keeps its sandbox busy until it is closed.
type usedBody struct {
	io.ReadCloser
	done func()
}

func (b usedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}

// WriteFile makes or replaces a file with all of content, or changes nothing.
func (a *Access) WriteFile(ctx context.Context, path string, content io.Reader) (err error) {
	defer a.sandbox.use()()
	t := a.track(ctx, toolFiles, audit.Entry{Op: string(policy.FileWrite), Path: path})
	defer func() { t.end(err) }()
	c, approve, err := a.beginFile(ctx, t, policy.FileWrite, path)
	if err != nil {
		return err
	}
	return c.runner.Write(ctx, path, content, approve)
}

// RemoveFile deletes a file, an empty directory or a symlink.
func (a *Access) RemoveFile(ctx context.Context, path string) (err error) {
	defer a.sandbox.use()()
	t := a.track(ctx, toolFiles, audit.Entry{Op: string(policy.FileDelete), Path: path})
	defer func() { t.end(err) }()
	c, approve, err := a.beginFile(ctx, t, policy.FileDelete, path)
	if err != nil {
		return err
	}
	return c.runner.Remove(ctx, path, approve)
}
