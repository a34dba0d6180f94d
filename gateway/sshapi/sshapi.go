// Package sshapi is the SSH door. The client's key identifies it, and the user
// name picks the sandbox. The door runs exec requests, and refuses all others.
package sshapi

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	// messageTimeout bounds the wait for a client to read an error before its channel closes.
	messageTimeout = time.Second
	// acceptRetryDelay follows a failed accept, as when the process is out of file descriptors.
	acceptRetryDelay = 100 * time.Millisecond
)

// limits bound what a client can hold.
type limits struct {
	// handshakes is how many clients may be logging in at once. More wait their turn.
	handshakes    int
	handshakeTime time.Duration
	// sessions bounds the open sessions and forwarded connections of one connection.
	sessions int
	// silence is how long a client may leave keepalives unanswered before it is disconnected.
	silence time.Duration
}

// A Server answers SSH clients on one listener.
type Server struct {
	gateway  *gateway.Gateway
	listener net.Listener
	hostKey  ssh.Signer
	log      *slog.Logger
	limits   limits

	// Shutdown cancels these in order. Each is derived from the next.
	accepting, commands, connections context.Context
	stopAccepting, closeConnections  context.CancelFunc
	cancelCommands                   context.CancelCauseFunc

	mu       sync.Mutex // orders stopAccepting and sessions.Add, so that no Add follows the Wait
	sessions sync.WaitGroup
}

// New returns a Server that owns listener.
func New(g *gateway.Gateway, listener net.Listener, hostKey ssh.Signer, log *slog.Logger) *Server {
	s := &Server{
		gateway: g, listener: listener, hostKey: hostKey, log: log,
		limits: limits{handshakes: 256, handshakeTime: 30 * time.Second, sessions: 256, silence: 25 * time.Second},
	}
	s.connections, s.closeConnections = context.WithCancel(context.Background())
	s.commands, s.cancelCommands = context.WithCancelCause(s.connections)
	s.accepting, s.stopAccepting = context.WithCancel(s.commands)
	return s
}

// Serve returns nil after Shutdown, and otherwise why the listener failed.
func (s *Server) Serve() error {
	handshakes := make(chan struct{}, s.limits.handshakes)
	for {
		select {
		case handshakes <- struct{}{}:
		case <-s.accepting.Done():
			return nil
		}
		socket, err := s.listener.Accept()
		switch {
		case err == nil:
			go s.serveConnection(socket, func() { <-handshakes })
		case s.accepting.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			<-handshakes
			s.log.Warn("cannot accept an SSH connection", "error", err)
			time.Sleep(acceptRetryDelay)
		}
	}
}

// admit adds a session to those that Shutdown waits for. It reports false if the server is stopping.
func (s *Server) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.accepting.Err() != nil {
		return false
	}
	s.sessions.Add(1)
	return true
}

// Shutdown closes the listener, ends the commands that outlast ctx, and hangs up.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.stopAccepting()
	s.mu.Unlock()
	_ = s.listener.Close()
	defer s.closeConnections()

	idle := make(chan struct{})
	go func() {
		s.sessions.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return
	case <-ctx.Done():
	}
	s.cancelCommands(fault.New(fault.Unreachable, "the gateway is stopping and ended this command, which may have run in part"))
	select {
	case <-idle:
	case <-time.After(messageTimeout):
	}
}
