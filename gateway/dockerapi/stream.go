package dockerapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/docker/docker/api/types"
	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/web"
)

const (
	// disconnectPollInterval is how often a running exec checks that its client is still there.
	disconnectPollInterval = 100 * time.Millisecond
	// closeTimeout is how long a client may go on sending after its command's end.
	closeTimeout = 5 * time.Second
	// headerReadTimeout bounds the wait for a client to read the response's header.
	headerReadTimeout = time.Second
)

var errDisconnected = errors.New("the client disconnected")

// A stream is the connection of a started exec: stdin in, and output out.
type stream struct {
	conn *net.UnixConn
	raw  syscall.RawConn
	// input reads what the HTTP server had already buffered, and then conn.
	input      io.Reader
	headerRead sync.Once
}

// hijack takes the connection from the HTTP server, and sends the header of the reply to an exec's start.
func hijack(w http.ResponseWriter, r *http.Request, tty bool) (*stream, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(errors.New("the Docker door needs a Unix socket"), conn.Close())
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // These bytes are there.
	s := &stream{conn: socket, input: io.MultiReader(bytes.NewReader(early), socket)}

	status, kind := "200 OK", types.MediaTypeRawStream
	if r.Header.Get("Upgrade") != "" {
		status = "101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp"
		if !tty {
			kind = types.MediaTypeMultiplexedStream
		}
	}
	if s.raw, err = socket.SyscallConn(); err == nil {
		_, err = fmt.Fprintf(socket, "HTTP/1.1 %s\r\nContent-Type: %s\r\nApi-Version: %s\r\n\r\n", status, kind, apiVersion)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

// Read returns io.EOF only if the client closed its stdin. After a disconnect it returns
// an error, so that the command does not take part of its input for the whole.
func (s *stream) Read(p []byte) (int, error) {
	n, err := s.input.Read(p)
	if errors.Is(err, io.EOF) && s.disconnected() {
		return n, errDisconnected
	}
	return n, err
}

func (s *stream) Write(p []byte) (int, error) {
	s.headerRead.Do(s.awaitHeaderRead)
	return s.conn.Write(p)
}

// awaitHeaderRead keeps output from arriving in one read with the header.
// Docker's Python client would lose it in its HTTP parser's buffer.
func (s *stream) awaitHeaderRead() {
	for pause := 50 * time.Microsecond; pause < headerReadTimeout; pause *= 2 {
		unread := 0
		_ = s.raw.Control(func(fd uintptr) { unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCOUTQ) })
		if unread <= 0 {
			return
		}
		time.Sleep(pause)
	}
}

func (s *stream) disconnected() (gone bool) {
	return s.raw.Control(func(fd uintptr) { gone = peerClosed(int(fd)) }) != nil || gone
}

// watch returns a context that ends when the client disconnects. It polls, because Read
// cannot tell: a client with no input closes its stdin at once, and one with much
// input is read only as fast as the command takes it.
func (s *stream) watch(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		ticker := time.NewTicker(disconnectPollInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				if s.disconnected() {
					cancel(errDisconnected)
				}
			case <-ctx.Done():
				// A client that does not read must not hold up the end.
				_ = s.conn.SetWriteDeadline(time.Now().Add(web.ErrorReplyTimeout))
				return
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// close ends the output, and discards input until the client closes. Closing a socket
// that has unread input would give the client a reset instead of EOF.
func (s *stream) close() {
	_ = s.conn.CloseWrite()
	_ = s.conn.SetReadDeadline(time.Now().Add(closeTimeout))
	_, _ = io.Copy(io.Discard, s.conn)
	_ = s.conn.Close()
}
