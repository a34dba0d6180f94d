package checkpoints

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
)

// indexTime is the time of a restored git index. Git trusts an index about the files that are older than it,
// so it would overlook some changes if the index seemed new.
const indexTime = int64(time.Second)

// Restore puts the checkpoint id back, and returns what it changed. before must just have been taken, with
// Options.Restoring. Only what that one holds is replaced or removed, so restoring it undoes even a Restore
// that broke off. Nothing changes unless allow accepts every change.
func (s *Store) Restore(ctx context.Context, runner *link.Runner, id, before string, allow func(Write) error) (Changes, error) {
	want, err := s.snapshot(ctx, id)
	if err != nil {
		return Changes{}, err
	}
	defer want.close()
	have, err := s.snapshot(ctx, before)
	if err != nil {
		return Changes{}, err
	}
	defer have.close()
	return restore(ctx, runner, want, have, true, allow)
}

// RestoreFrom gives a new sandbox, whose store is s, the files of another's checkpoint. What it had is not kept.
func (s *Store) RestoreFrom(ctx context.Context, runner *link.Runner, source *Store, id string, allow func(Write) error) (Changes, error) {
	want, err := source.snapshot(ctx, id)
	if err != nil {
		return Changes{}, err
	}
	defer want.close()
	have, err := s.current(ctx, runner, want)
	if err != nil {
		return Changes{}, err
	}
	defer have.close()
	return restore(ctx, runner, want, have, false, allow)
}

func restore(ctx context.Context, runner *link.Runner, want, have *snapshot, sameSandbox bool, allow func(Write) error) (Changes, error) {
	plans, err := makePlans(ctx, runner, want, have, sameSandbox)
	if err != nil {
		return Changes{}, err
	}
	if err := allowAll(plans, allow); err != nil {
		return Changes{}, err
	}
	for _, p := range plans {
		if len(p.steps) == 0 {
			continue
		}
		if err := runner.Restore(ctx, wire.Restore{Root: p.root, GitDir: p.label != ""}, p.send); err != nil {
			failure := fault.From(err)
			return Changes{}, fault.New(failure.Code, "%s. The checkpoint may be restored only in part, but nothing is lost: restore it again", failure.Message)
		}
	}
	return listChanges(plans, func(p *plan, s step) (Change, error) { return p.change(s.path, s.have, s.want), nil })
}

func (p *plan) send(w *link.RestoreWriter) error {
	for _, s := range p.steps {
		out := wire.RestoreStep{Action: wire.RestoreFile, Path: s.path, Mode: s.want.Mode}
		switch {
		case !s.want.exists():
			out.Action = wire.RestoreRemove
		case s.want.isDir():
			out.Action = wire.RestoreDir
		case s.onlyMode:
			out.Action = wire.RestoreMode
		case s.want.Mode&fs.ModeSymlink != 0:
			out.Action = wire.RestoreLink
		case s.isIndex:
			out.Modified = indexTime
		}
		content, err := p.wanted(s)
		if err == nil {
			err = w.Send(out, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wanted returns the content that a step writes.
func (p *plan) wanted(s step) (io.Reader, error) {
	if s.text != nil || s.onlyMode || !s.want.exists() || s.want.isDir() {
		return bytes.NewReader(s.text), nil
	}
	return p.want.content(s.want)
}
