package wire

import (
	"errors"
	"io"
	"math"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-yamux/v5"
)

// Unbounded is the limit for messages from a peer that is trusted.
const Unbounded = math.MaxInt

var errTooLarge = errors.New("a message is larger than the protocol allows")

// Decoding is the CBOR mode for all messages. It accepts paths and scripts that are not UTF-8.
var Decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()

// A Stream carries the messages of one request. One goroutine may receive
// while any number send.
type Stream struct {
	raw     *yamux.Stream
	limit   int
	bounded boundedReader
	decoder *cbor.Decoder
	sending sync.Mutex
}

// NewStream returns a Stream that receives messages of up to about limit bytes.
func NewStream(raw *yamux.Stream, limit int) *Stream {
	s := &Stream{raw: raw, limit: limit, bounded: boundedReader{r: raw}}
	s.decoder = Decoding.NewDecoder(&s.bounded)
	return s
}

// ID returns the stream's number, which is the same at both ends.
func (s *Stream) ID() uint32 { return s.raw.StreamID() }

// Send writes one message. It waits while the peer is not receiving.
func (s *Stream) Send(message any) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return cbor.NewEncoder(s.raw).Encode(message)
}

// Receive reads the next message into the value that message points to.
func (s *Stream) Receive(message any) error {
	s.bounded.left = s.limit
	return s.decoder.Decode(message)
}

// Reset ends the stream at once, and interrupts both ends.
func (s *Stream) Reset() {
	_ = s.raw.SetWriteDeadline(time.Now()) // A Send that waits for a stalled connection heeds only this.
	_ = s.raw.Reset()
}

// StopReceiving makes Receive fail from now on, and tells the peer nothing.
func (s *Stream) StopReceiving() { _ = s.raw.SetReadDeadline(time.Now()) }

type boundedReader struct {
	r    io.Reader
	left int
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, errTooLarge
	}
	n, err := b.r.Read(p)
	b.left -= n
	return n, err
}

var chunks = sync.Pool{New: func() any { return new([ChunkSize]byte) }}

// WithBuffer calls f with a pooled buffer of ChunkSize bytes, which f must not keep.
func WithBuffer(f func(buffer []byte)) {
	buffer := chunks.Get().(*[ChunkSize]byte)
	defer chunks.Put(buffer)
	f(buffer[:])
}

// SendInput sends all of r, and then its end. If r fails, the end is not sent.
func (s *Stream) SendInput(r io.Reader) (readErr, sendErr error) {
	WithBuffer(func(buffer []byte) {
		for readErr == nil && sendErr == nil {
			var n int
			if n, readErr = r.Read(buffer); n > 0 || readErr == io.EOF {
				sendErr = s.Send(Input{Data: buffer[:n], End: readErr == io.EOF})
			}
		}
	})
	if readErr == io.EOF {
		readErr = nil
	}
	return readErr, sendErr
}

// Input returns what the peer gives to [Stream.SendInput]. A stream that stops
// before the end is an error, never io.EOF.
func (s *Stream) Input() io.Reader { return &inputReader{stream: s} }

type inputReader struct {
	stream *Stream
	last   Input
	unread []byte
}

// fill receives messages until there is unread data.
func (r *inputReader) fill() error {
	for len(r.unread) == 0 {
		if r.last.End {
			return io.EOF
		}
		r.last.Data = r.last.Data[:0]
		if err := r.stream.Receive(&r.last); err != nil {
			return errors.New("the gateway stopped sending: " + err.Error())
		}
		r.unread = r.last.Data
	}
	return nil
}

func (r *inputReader) Read(p []byte) (int, error) {
	if err := r.fill(); err != nil {
		return 0, err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// WriteTo lets [io.Copy] write whole chunks, with no buffer of its own.
func (r *inputReader) WriteTo(w io.Writer) (written int64, err error) {
	for err == nil {
		if err = r.fill(); errors.Is(err, io.EOF) {
			return written, nil
		} else if err == nil {
			var n int
			n, err = w.Write(r.unread)
			r.unread, written = r.unread[n:], written+int64(n)
		}
	}
	return written, err
}
