package checkpoints

import (
	"context"
	"errors"

	"github.com/sandgate/sandgate/internal/link"
)

// A Change is one path that differs. Kind is "added", "modified" or "deleted".
type Change struct{ Path, Kind string }

// Changes lists what differs between a checkpoint and a workspace.
type Changes struct{ Files []Change }

// Restore puts a checkpoint back. It changes nothing unless allow accepts every path that would change.
func (s *Store) Restore(ctx context.Context, runner *link.Runner, id string, allow func(path string) error) (Changes, error) {
	return Changes{}, errors.ErrUnsupported
}

// Diff returns what has changed since a checkpoint.
func (s *Store) Diff(ctx context.Context, runner *link.Runner, id string) (Changes, error) {
	return Changes{}, errors.ErrUnsupported
}
