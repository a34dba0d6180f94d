package runner

import (
	"context"

	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/wire"
)

func stat(r wire.Stat) (wire.Event, error) {
	if r.Entries {
		infos, err := editor.LstatAll(r.Path)
		return wire.Event{Files: infos}, err
	}
	info, err := editor.Lstat(r.Path)
	return wire.Event{Files: []editor.Info{info}}, err
}

// change carries out one step of a file copy.
func (w *worker) change(s *sandbox, stream *wire.Stream, c editor.Change) error {
	s.restoreDir()
	w.busy.RLock()
	defer w.busy.RUnlock()
	if c.Kind == editor.WriteFile {
		defer context.AfterFunc(w.closing, stream.StopReceiving)()
		upload := &fencedUpload{content: stream.Input(), fence: &s.fence}
		defer upload.close()
		return s.editor.Apply(c, upload)
	}
	leave, err := s.fence.enter()
	if err != nil {
		return err
	}
	defer leave()
	return s.editor.Apply(c, nil)
}
