package sshapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/batch"
	"github.com/sandgate/sandgate/internal/quickack"
)

// keepalive is a request that every client answers, if only to refuse it.
const keepalive = "keepalive@openssh.com"

// An idleConn is the socket under a connection. It is closed if the handshake or a silence lasts too long.
type idleConn struct {
	net.Conn
	writer  *batch.Writer
	expiry  *time.Timer
	silence time.Duration
	// loggedIn is set once each read puts off the expiry.
	loggedIn atomic.Bool
}

func (l *idleConn) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if socket, ok := l.Conn.(*net.TCPConn); ok {
		quickack.Now(socket)
	}
	if n > 0 && l.loggedIn.Load() {
		l.expiry.Reset(l.silence)
	}
	return n, err
}

func (l *idleConn) Write(p []byte) (int, error) { return l.writer.Write(p) }

// Close gives what is still queued, such as an exit status, a moment to leave.
func (l *idleConn) Close() error {
	_ = l.SetWriteDeadline(time.Now().Add(messageTimeout))
	_ = l.writer.Flush()
	return l.Conn.Close()
}

func (s *Server) serveConnection(socket net.Conn, handshakeOver func()) {
	ctx, hangUp := context.WithCancel(s.connections)
	defer hangUp()
	l := &idleConn{Conn: socket, writer: batch.NewWriter(socket), expiry: time.AfterFunc(s.limits.handshakeTime, hangUp), silence: s.limits.silence}
	defer l.expiry.Stop()
	context.AfterFunc(ctx, func() { _ = l.Close() })

	conn, channels, requests, err := ssh.NewServerConn(l, s.loginConfig())
	handshakeOver()
	if err != nil {
		// A port scan or a health check tries no login, and is not worth a line.
		if refused, ok := errors.AsType[*ssh.ServerAuthError](err); ok && len(refused.Errors) > 0 {
			s.log.Warn("SSH login refused", "from", socket.RemoteAddr().String(), "error", fmt.Sprintf("%.1000v", err))
			_ = s.gateway.RefuseLogin(gateway.DoorSSH, err)
		}
		return
	}
	l.loggedIn.Store(true)
	l.expiry.Reset(l.silence)
	go ssh.DiscardRequests(requests) // which refuses remote forwarding
	go probe(ctx, conn, l.silence/3)
	s.serveChannels(ctx, conn, channels)
}

// probe gives an idle client something to answer.
func probe(ctx context.Context, conn ssh.Conn, interval time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			_, _, _ = conn.SendRequest(keepalive, true, nil)
		}
	}
}

func (s *Server) serveChannels(connected context.Context, conn *ssh.ServerConn, channels <-chan ssh.NewChannel) {
	var open atomic.Int64
	for offer := range channels {
		switch {
		case offer.ChannelType() != "session" && offer.ChannelType() != forwardChannel:
			_ = offer.Reject(ssh.Prohibited, "sandgate: this kind of forwarding is refused: only TCP ports on the sandbox's loopback are forwarded")
		case open.Load() >= int64(s.limits.sessions):
			_ = offer.Reject(ssh.ResourceShortage, fmt.Sprintf("sandgate: a connection carries %d sessions at most: open another", s.limits.sessions))
		case !s.admit():
			_ = offer.Reject(ssh.ConnectionFailed, "sandgate: the gateway is stopping")
		default:
			open.Add(1)
			go func() {
				defer s.sessions.Done()
				defer open.Add(-1)
				if offer.ChannelType() == forwardChannel {
					s.serveForward(connected, conn, offer)
				} else {
					s.serveSession(conn, offer)
				}
			}()
		}
	}
}
