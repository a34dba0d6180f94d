package checkpoints

import (
	"context"

	"github.com/sandgate/sandgate/internal/link"
)

// A Write is one change that a restore is about to make.
type Write struct {
	// Root is the absolute path, without links, of the workspace or of its git directory. Name is relative to it.
	Root, Name string
	// Outside is set if Root is not the workspace.
	Outside bool
	IsDir   bool
	// Removes is set if nothing will be at the path, and Replaces if something is there now.
	Removes, Replaces bool
}

// Check asks allow about each change that Restore would make now. It changes nothing, and makes no checkpoint.
func (s *Store) Check(ctx context.Context, runner *link.Runner, id string, allow func(Write) error) error {
	want, err := s.snapshot(ctx, id)
	if err != nil {
		return err
	}
	defer want.close()
	have, err := s.current(ctx, runner, want)
	if err != nil {
		return err
	}
	defer have.close()
	plans, err := makePlans(ctx, runner, want, have, true)
	if err != nil {
		return err
	}
	return allowAll(plans, allow)
}

func allowAll(plans []*plan, allow func(Write) error) error {
	for _, p := range plans {
		for _, s := range p.steps {
			w := Write{Root: p.root, Name: s.path, Outside: p.label != "", Removes: !s.want.exists(), Replaces: s.have.exists()}
			w.IsDir = s.want.isDir() || w.Removes && s.have.isDir()
			if err := allow(w); err != nil {
				return err
			}
		}
	}
	return nil
}
