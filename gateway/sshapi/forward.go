package sshapi

import (
	"context"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	// forwardChannel is the kind of channel that ssh -L, -D and -W open for each connection.
	forwardChannel = "direct-tcpip"
	// deliveryTimeout is how long the port has to read what a client sent before it closed its channel.
	deliveryTimeout = 5 * time.Second
)

// serveForward carries one forwarded connection. connected ends when the client disconnects.
func (s *Server) serveForward(connected context.Context, conn *ssh.ServerConn, offer ssh.NewChannel) {
	var target struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}
	if ssh.Unmarshal(offer.ExtraData(), &target) != nil {
		_ = offer.Reject(ssh.ConnectionFailed, "sandgate: the request names no host and port")
		return
	}
	ctx, cancel := context.WithCancel(s.commands)
	defer cancel()
	stopWatching := context.AfterFunc(connected, cancel)
	defer stopWatching()

	var channel ssh.Channel
	accept := func() (gateway.Conn, error) {
		accepted, requests, err := offer.Accept()
		if err != nil {
			return nil, context.Canceled
		}
		channel = accepted
		stopWatching()
		go func() {
			ssh.DiscardRequests(requests) // This returns once the channel has closed.
			time.AfterFunc(deliveryTimeout, cancel)
		}()
		return accepted, nil
	}
	access, err := s.access(conn)
	if err == nil {
		err = access.Forward(ctx, target.Host, int(target.Port), accept)
	}
	if channel != nil {
		_ = channel.Close()
		return
	}
	failure, reason := fault.From(err), ssh.ConnectionFailed
	if failure.ByRule() || failure.Code == fault.Forbidden {
		reason = ssh.Prohibited
	}
	_ = offer.Reject(reason, "sandgate: "+strings.TrimPrefix(failure.Message, "sandgate: "))
}
