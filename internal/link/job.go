package link

import (
	"context"

	"github.com/sandgate/sandgate/internal/wire"
)

// A Tree is a command with all that it started. Its runner remembers it, past
// the command's exit, until End or Forget.
type Tree struct {
	runner *Runner
	stream uint32
}

// End returns once every process of the tree is gone.
func (t Tree) End(ctx context.Context) error {
	_, err := t.runner.ask(ctx, wire.Request{Release: &wire.Release{Stream: t.stream, End: true}}, nil)
	return err
}

// Forget leaves the processes as they are.
func (t Tree) Forget() {
	ctx, cancel := context.WithTimeout(context.Background(), setupPatience)
	defer cancel()
	// A runner that is lost has forgotten already.
	_, _ = t.runner.ask(ctx, wire.Request{Release: &wire.Release{Stream: t.stream}}, nil)
}
