package runner

import (
	"bufio"
	"cmp"

	"github.com/sandgate/sandgate/internal/runner/tree"
	"github.com/sandgate/sandgate/internal/wire"
)

func listTree(s *sandbox, stream *wire.Stream, r wire.ListTree) (wire.Event, error) {
	out := bufio.NewWriterSize(dataWriter{stream}, wire.ChunkSize)
	found, err := tree.List(out, s.setup.WorkingDir, s.info.Home, r)
	return wire.Event{Tree: &found}, cmp.Or(err, out.Flush())
}

func readTree(s *sandbox, stream *wire.Stream, r wire.ReadTree) error {
	out := bufio.NewWriterSize(dataWriter{stream}, wire.ChunkSize)
	err := tree.Read(out, s.setup.WorkingDir, r)
	return cmp.Or(err, out.Flush())
}

// A dataWriter sends what it is given as the Data of events.
type dataWriter struct{ stream *wire.Stream }

func (w dataWriter) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += wire.ChunkSize {
		if err := w.stream.Send(wire.Event{Data: p[sent:min(len(p), sent+wire.ChunkSize)]}); err != nil {
			return sent, err
		}
	}
	return len(p), nil
}
