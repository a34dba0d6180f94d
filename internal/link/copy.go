package link

import (
	"context"
	"io"

	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// Lstat describes a file, or a symlink itself.
func (r *Runner) Lstat(ctx context.Context, path string) (editor.Info, error) {
	result, err := r.ask(ctx, wire.Request{Stat: &wire.Stat{Path: path}}, nil)
	if err != nil {
		return editor.Info{}, err
	}
	if len(result.Files) != 1 {
		return editor.Info{}, fault.New(fault.Internal, "the runner did not describe %s", path)
	}
	return result.Files[0], nil
}

// LstatAll describes a directory's entries.
func (r *Runner) LstatAll(ctx context.Context, dir string) ([]editor.Info, error) {
	result, err := r.ask(ctx, wire.Request{Stat: &wire.Stat{Path: dir, Entries: true}}, nil)
	if err != nil {
		return nil, err
	}
	return result.Files, nil
}

// Apply makes a change to resolved paths. It reads content only for a write, and not after it returns.
func (r *Runner) Apply(ctx context.Context, change editor.Change, content io.Reader) error {
	e, err := r.open(ctx, wire.Request{Change: &change}, maxOutputEvent, fileDeadline)
	if err != nil {
		return err
	}
	defer e.close()
	if change.Kind == editor.WriteFile {
		return e.upload(change.Path, content)
	}
	_, err = e.next()
	return err
}
