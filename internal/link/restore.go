package link

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/fxamacker/cbor/v2"

	"github.com/sandgate/sandgate/internal/wire"
)

// A RestoreWriter sends the steps of a restore.
type RestoreWriter struct {
	encoder *cbor.Encoder
	buffer  []byte
}

// Send sends one step. content is empty but for a file or a link.
func (w *RestoreWriter) Send(step wire.RestoreStep, content io.Reader) error {
	for {
		n, err := content.Read(w.buffer[len(step.Data):])
		step.Data = w.buffer[:len(step.Data)+n]
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if step.More = len(step.Data) == len(w.buffer); step.More {
			if err := w.encoder.Encode(step); err != nil {
				return err
			}
			step = wire.RestoreStep{}
		}
	}
	return w.encoder.Encode(step)
}

// Restore has the runner carry out the steps that send writes. If send fails, each file is either as it was or whole.
func (r *Runner) Restore(ctx context.Context, request wire.Restore, send func(*RestoreWriter) error) error {
	e, err := r.open(ctx, wire.Request{Restore: &request}, maxOutputEvent, fileDeadline)
	if err != nil {
		return err
	}
	defer e.close()
	// The runner answers early if it cannot begin, and then reads no more.
	answer := make(chan error, 1)
	go func() {
		_, err := e.next()
		answer <- err
		e.Reset()
	}()
	input := &inputWriter{stream: e.Stream}
	buffered := bufio.NewWriterSize(input, wire.ChunkSize)
	if err = send(&RestoreWriter{cbor.NewEncoder(buffered), make([]byte, wire.ChunkSize)}); err != nil && !input.failed {
		return err
	}
	if buffered.Flush() == nil {
		_ = e.Send(wire.Input{End: true}) // The answer tells of a stream that is lost.
	}
	return <-answer
}

// An inputWriter sends what is written to it as Input.
type inputWriter struct {
	stream *wire.Stream
	failed bool
}

func (w *inputWriter) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += wire.ChunkSize {
		if err := w.stream.Send(wire.Input{Data: p[sent:min(len(p), sent+wire.ChunkSize)]}); err != nil {
			w.failed = true
			return sent, err
		}
	}
	return len(p), nil
}
