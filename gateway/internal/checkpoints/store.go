package checkpoints

import (
	"context"
	"errors"

	"github.com/sandgate/sandgate/internal/link"
)

// A Store holds the checkpoints of one sandbox. It is safe for concurrent use, and keeps no file open between calls.
type Store struct{ dir string }

// Open returns the store in dir, which is made by the first Take.
func Open(dir string) (*Store, error) { return &Store{dir: dir}, nil }

// List returns the checkpoints, newest first.
func (s *Store) List() []Checkpoint { return nil }

// Get returns a checkpoint, or a NotFound fault.
func (s *Store) Get(id string) (Checkpoint, error) { return Checkpoint{}, errors.ErrUnsupported }

// Take stores the workspace as it is now.
func (s *Store) Take(ctx context.Context, runner *link.Runner, options Options) (Checkpoint, error) {
	return Checkpoint{}, errors.ErrUnsupported
}

// snapshot opens a stored checkpoint. It stays readable until it is closed, even if it is pushed out.
func (s *Store) snapshot(ctx context.Context, id string) (*snapshot, error) {
	return nil, errors.ErrUnsupported
}

// current returns the workspace as it is now, without making a checkpoint. If like is not nil, which may be
// of another store, it holds and leaves out the same directories as that does.
func (s *Store) current(ctx context.Context, runner *link.Runner, like *snapshot) (*snapshot, error) {
	return nil, errors.ErrUnsupported
}
