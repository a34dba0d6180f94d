package runner

import (
	"context"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/restore"
	"github.com/sandgate/sandgate/internal/wire"
)

// restore puts files back as a checkpoint has them.
func (w *worker) restore(s *sandbox, stream *wire.Stream, r wire.Restore) error {
	if !r.GitDir && r.Root != s.workspace {
		return fault.New(fault.Forbidden, "the workspace %s has been replaced by a link to %q: remove the link", s.workspace, r.Root)
	}
	w.busy.RLock()
	defer w.busy.RUnlock()
	defer context.AfterFunc(w.closing, stream.StopReceiving)()
	return restore.Apply(r.Root, stream.Input(), s.fence.check)
}
