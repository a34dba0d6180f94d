package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/localfs"
	"github.com/sandgate/sandgate/internal/wire"
)

// serveFile answers the requests that name a path.
func (w *worker) serveFile(s *sandbox, stream *wire.Stream, r wire.Request) (wire.Event, error) {
	s.restoreDir()
	if err := confirmPath(stream, r); err != nil {
		return wire.Event{}, err
	}
	if r.Read != "" {
		return sendFile(s.editor, stream, r.Read)
	}
	w.busy.RLock()
	defer w.busy.RUnlock()
	if r.Write != "" {
		if err := s.fence.check(); err != nil {
			return wire.Event{}, err
		}
	} else {
		leave, err := s.fence.enter()
		if err != nil {
			return wire.Event{}, err
		}
		defer leave()
	}
	switch {
	case r.Edit != nil:
		text, err := s.editor.Do(*r.Edit)
		return wire.Event{Text: text}, err
	case r.Write != "":
		defer context.AfterFunc(w.closing, stream.StopReceiving)()
		upload := &fencedUpload{content: stream.Input(), fence: &s.fence}
		defer upload.close()
		return wire.Event{}, s.editor.Put(r.Write, upload, r.Mode)
	default:
		return wire.Event{}, s.editor.Remove(r.Remove)
	}
}

// confirmPath sends the gateway the path with its symlinks resolved, and waits for approval.
func confirmPath(stream *wire.Stream, r wire.Request) error {
	path := cmp.Or(r.Read, r.Write, r.Remove)
	if r.Edit != nil {
		path = r.Edit.Path
	}
	resolved, err := resolve(path, r.Remove != "") // A link is removed, not followed.
	if err != nil || resolved == path && r.Write == "" {
		return err
	}
	if err := stream.Send(wire.Event{Resolved: resolved}); err != nil {
		return err
	}
	return stream.Receive(new(wire.Input))
}

func resolve(path string, keepLink bool) (string, error) {
	last := ""
	if keepLink {
		path, last = filepath.Split(path)
	}
	resolved, err := editor.Resolve(path)
	return filepath.Join(resolved, last), err
}

// locate resolves a path's symlinks and checks whether it may be written. A path that cannot be
// resolved is used as written: the command will fail on it too, with its own error.
func locate(files *editor.Editor, r wire.Locate) wire.Location {
	resolved, err := resolve(r.Path, r.KeepLink)
	if err != nil {
		resolved = filepath.Clean(r.Path)
	}
	found := wire.Location{Path: resolved}
	if err := files.CheckRoots(r.Path, resolved); err != nil {
		found.Unwritable = err.Error()
	}
	return found
}

func inspect(r wire.Inspect) *wire.Inspection {
	if !r.Peek {
		return &wire.Inspection{OK: localfs.Files{}.Missing(r.Path)}
	}
	text, ok := localfs.Files{}.Peek(r.Path)
	return &wire.Inspection{Text: []byte(text), OK: ok}
}

func sendFile(files *editor.Editor, stream *wire.Stream, path string) (wire.Event, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		entries, err := files.List(path)
		return wire.Event{Entries: entries}, err
	}
	file, err := files.Open(path)
	if err != nil {
		return wire.Event{}, err
	}
	defer file.Close()
	err = stream.Send(wire.Event{Opened: true})
	wire.WithBuffer(func(buffer []byte) {
		for err == nil {
			var n int
			if n, err = file.Read(buffer); n > 0 {
				err = stream.Send(wire.Event{Data: buffer[:n]})
			}
		}
	})
	if errors.Is(err, io.EOF) {
		return wire.Event{}, nil
	}
	return wire.Event{}, fault.New(fault.Unreachable, "cannot read all of %s: %v", path, err)
}
