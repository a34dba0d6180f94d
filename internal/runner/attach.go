package runner

// This file has both ends of the socket by which a gateway reaches the jobs of an earlier runner.

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
)

// challengeTimeout is how long whoever connects has to answer the challenge.
const challengeTimeout = 30 * time.Second

// listen opens the runner's socket, if its jobs are to outlive the link and the socket is not there.
func (w *worker) listen(s *sandbox) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	path := s.info.Address.Socket
	switch {
	case w.detachGrace == 0 || exists(path):
		return nil
	case s.dir == "":
		return errors.New("the sandbox has no writable temp directory")
	}
	s.restoreDir()
	return withSocketAddress(path, func(address *net.UnixAddr) error {
		listener, err := net.ListenUnix("unix", address)
		if err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false)
		if w.listener != nil {
			_ = w.listener.Close()
		}
		w.listener = listener
		go acceptLoop(listener, func(c halfCloser) { w.challenge(s, c) })
		return nil
	})
}

// withSocketAddress calls use with an address for path, which may be longer than an address can be.
func withSocketAddress(path string, use func(*net.UnixAddr) error) error {
	if len(path) > maxSocketPath && runtime.GOOS == "linux" {
		dir, err := os.Open(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer dir.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	return use(&net.UnixAddr{Name: path})
}

// challenge makes c the runner's link if it proves to come from the gateway, and returns when that link ends.
func (w *worker) challenge(s *sandbox, c net.Conn) {
	challenge, signature := make([]byte, wire.ChallengeSize), make([]byte, ed25519.SignatureSize)
	_, _ = rand.Read(challenge) // It never fails.
	_ = c.SetDeadline(time.Now().Add(challengeTimeout))
	_, _ = c.Write(append([]byte{wire.JobsVersion}, challenge...)) // If this fails, so does the read.
	_, err := io.ReadFull(c, signature)
	w.mu.Lock()
	key := w.gatewayKey
	w.mu.Unlock()
	if err != nil || len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, wire.AttachMessage(s.setup.ID, challenge), signature) {
		return
	}
	_ = c.SetDeadline(time.Time{})
	open, closed := context.WithCancel(context.Background())
	w.attached <- attachedConn{c, closed}
	<-open.Done()
}

// An attachedConn tells when its session has closed it, which may happen more than once.
type attachedConn struct {
	net.Conn
	closed func()
}

func (c attachedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// relayTo joins stream to the socket of an earlier runner. If that runner is gone, it ends what is left of its jobs.
func (s *sandbox) relayTo(earlier wire.RunnerAddress, stream *wire.Stream) error {
	var conn *net.UnixConn
	err := withSocketAddress(earlier.Socket, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err == nil {
		defer conn.Close()
	}
	if err != nil || proc.PeerPID(conn) != earlier.PID {
		if strings.HasPrefix(earlier.Name, s.setup.ID+".") {
			proc.End(func(p proc.Process) bool { return strings.HasPrefix(p.Getenv(markerVariable), earlier.Name) })
		}
		if filepath.Dir(earlier.Socket) == s.dir {
			_ = os.Remove(earlier.Socket)
		}
		return fault.New(fault.NotFound, "its runner is gone: it was killed, the sandbox was restarted, or no gateway attached within limits.detach_grace")
	}
	go func() {
		_, _ = io.Copy(conn, stream.Input())
		_ = conn.Close()
	}()
	for buffer := make([]byte, wire.ChunkSize); ; {
		n, err := conn.Read(buffer)
		if err != nil || stream.Send(wire.Event{Data: buffer[:n]}) != nil {
			return nil //nolint:nilerr // Either end may hang up.
		}
	}
}
