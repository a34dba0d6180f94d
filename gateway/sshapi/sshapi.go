// Package sshapi is the SSH door. The key names the client and the user name
// the sandbox. It carries exec requests, and refuses all else.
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
	// farewellTime is how long a client has to take in why it is turned away.
	farewellTime = time.Second
	// acceptPause follows a failed accept, such as for want of descriptors.
	acceptPause = 100 * time.Millisecond
)

// limits bound what a client can hold.
type limits struct {
	// handshakes is how many clients may be logging in at once. More wait their turn.
	handshakes    int
	handshakeTime time.Duration
	// sessions is for each connection.
	sessions int
	// silence is how long a client may send nothing, although it is asked to.
	silence time.Duration
}

// A Server answers SSH clients on one listener.
type Server struct {
	gateway  *gateway.Gateway
	listener net.Listener
	hostKey  ssh.Signer
	log      *slog.Logger
	limits   limits

	// These end in turn as the server stops, and each ends those before it.
	admitting, commands, connections context.Context
	endAdmitting, endConnections     context.CancelFunc
	endCommands                      context.CancelCauseFunc

	mu       sync.Mutex // held to end admitting, and to add to sessions before that
	sessions sync.WaitGroup
}

// New returns a Server that owns listener.
func New(g *gateway.Gateway, listener net.Listener, hostKey ssh.Signer, log *slog.Logger) *Server {
	s := &Server{
		gateway: g, listener: listener, hostKey: hostKey, log: log,
		limits: limits{handshakes: 256, handshakeTime: 30 * time.Second, sessions: 256, silence: 25 * time.Second},
	}
	s.connections, s.endConnections = context.WithCancel(context.Background())
	s.commands, s.endCommands = context.WithCancelCause(s.connections)
	s.admitting, s.endAdmitting = context.WithCancel(s.commands)
	return s
}

// Serve returns nil after Shutdown, and otherwise why the listener failed.
func (s *Server) Serve() error {
	handshakes := make(chan struct{}, s.limits.handshakes)
	for {
		select {
		case handshakes <- struct{}{}:
		case <-s.admitting.Done():
			return nil
		}
		socket, err := s.listener.Accept()
		switch {
		case err == nil:
			go s.serveConnection(socket, func() { <-handshakes })
		case s.admitting.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			<-handshakes
			s.log.Warn("cannot accept an SSH connection", "error", err)
			time.Sleep(acceptPause)
		}
	}
}

// admit counts a session in, unless the server is stopping.
func (s *Server) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.admitting.Err() != nil {
		return false
	}
	s.sessions.Add(1)
	return true
}

// Shutdown closes the listener, ends the commands that outlast ctx, and hangs up.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.endAdmitting()
	s.mu.Unlock()
	_ = s.listener.Close()
	defer s.endConnections()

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
	s.endCommands(fault.New(fault.Unreachable, "the gateway is stopping and ended this command, which may have run in part"))
	select {
	case <-idle:
	case <-time.After(farewellTime):
	}
}
