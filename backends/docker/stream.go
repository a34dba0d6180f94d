package docker

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
)

// The engine puts a header before each piece of output: its kind in the first
// byte and its length in the last four.
const (
	headerSize  = 8
	kindStdout  = 1
	kindStderr  = 2
	kindFailure = 3

	maxMessage = 4096 // of an engine's error text
)

// A stream is an attached exec. It strips the headers as it is read, where
// the client's stdcopy would cost a goroutine and a copy of every byte.
type stream struct {
	net.Conn
	frames *bufio.Reader
	stderr io.Writer
	left   int64 // bytes of the current stdout frame not yet read
}

func newStream(conn net.Conn, stderr io.Writer) *stream {
	if stderr == nil {
		stderr = io.Discard
	}
	return &stream{Conn: conn, frames: bufio.NewReaderSize(conn, 16<<10), stderr: stderr}
}

func (s *stream) Read(p []byte) (int, error) {
	for s.left == 0 {
		if err := s.nextFrame(); err != nil {
			return 0, err
		}
	}
	n, err := s.frames.Read(p[:min(int64(len(p)), s.left)])
	s.left -= int64(n)
	return n, unexpectedEOF(err)
}

// nextFrame reads a header, and the frame too unless it is standard output.
func (s *stream) nextFrame() error {
	header, err := s.frames.Peek(headerSize)
	if err != nil {
		if len(header) > 0 {
			return unexpectedEOF(err)
		}
		return err
	}
	kind, size := header[0], int64(binary.BigEndian.Uint32(header[4:]))
	if kind < kindStdout || kind > kindFailure {
		// The engine writes some of its own errors with no header.
		text, _ := s.frames.Peek(s.frames.Buffered())
		return fmt.Errorf("the Docker engine said: %q", text[:min(len(text), maxMessage)])
	}
	_, _ = s.frames.Discard(headerSize) // already buffered
	switch kind {
	case kindStdout:
		s.left = size
	case kindStderr:
		_, err = io.CopyN(s.stderr, s.frames, size)
	case kindFailure:
		text, _ := s.frames.Peek(int(min(size, maxMessage)))
		err = fmt.Errorf("the Docker engine said: %q", text)
	}
	return unexpectedEOF(err)
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (s *stream) CloseWrite() error {
	if conn, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.New("the connection to the Docker engine cannot be half closed")
}
