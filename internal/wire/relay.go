package wire

import (
	"io"
	"sync"
)

// relaySize is how much of a connection is read at once. It is several frames, because on a fast
// link the cost of relaying is in system calls and in waking the next reader.
const relaySize = 4 * ChunkSize

var relayBuffers = sync.Pool{New: func() any { return new([relaySize]byte) }}

// RelayBuffers lends the buffers through which a tunnel's data passes. It is a BufferPool for package httputil.
type RelayBuffers struct{}

// Get returns a buffer.
func (RelayBuffers) Get() []byte { return relayBuffers.Get().(*[relaySize]byte)[:] }

// Put takes back a buffer that Get returned.
func (RelayBuffers) Put(buffer []byte) { relayBuffers.Put((*[relaySize]byte)(buffer)) }

// Relay copies r to w until r ends. It takes a large buffer only once r has filled a small one,
// so that idle connections stay cheap.
func Relay(w io.Writer, r io.Reader) error {
	buffer := make([]byte, 4<<10)
	for {
		n, err := r.Read(buffer)
		if n > 0 {
			if _, err := w.Write(buffer[:n]); err != nil {
				return err
			}
		}
		switch {
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		case n == len(buffer) && n < relaySize:
			buffer = RelayBuffers{}.Get()
			defer RelayBuffers{}.Put(buffer)
		}
	}
}
