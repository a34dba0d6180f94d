package wire

import (
	"io"
	"net"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

// GatewaySide starts multiplexing over the standard streams of a runner, which
// may open streams only if it has a tunnel.
func GatewaySide(runner io.ReadWriteCloser, tunnel bool) (*yamux.Session, error) {
	c := sessionConfig(10*time.Second, 30*time.Second)
	c.MaxIncomingStreams = 0
	if tunnel {
		c.MaxIncomingStreams = TunnelStreams + TunnelStreams/4 // Allow slack, since the runner may see a stream end first.
	}
	return yamux.Client(streamConn{runner}, c, new(windowBudget).newShare)
}

// RunnerSide is the other end of [GatewaySide]. Its timeouts are longer, because a runner that drops
// the connection ends every command.
func RunnerSide(gateway io.ReadWriteCloser) (*yamux.Session, error) {
	c := sessionConfig(30*time.Second, 2*time.Minute)
	c.MaxIncomingStreams = 1 << 16
	return yamux.Server(streamConn{gateway}, c, new(windowBudget).newShare)
}

func sessionConfig(keepAlive, writeTimeout time.Duration) *yamux.Config {
	c := yamux.DefaultConfig()
	c.AcceptBacklog = 1024
	c.KeepAliveInterval = keepAlive
	c.ConnectionWriteTimeout = writeTimeout
	c.InitialStreamWindowSize, c.MaxStreamWindowSize = initialWindow, maxWindow
	c.LogOutput = io.Discard
	return c
}

// streamConn adapts a byte stream to the net.Conn that yamux needs. It has no deadlines: keepalives
// detect a dead peer.
type streamConn struct{ io.ReadWriteCloser }

func (streamConn) LocalAddr() net.Addr              { return &net.UnixAddr{Name: "stdio"} }
func (streamConn) RemoteAddr() net.Addr             { return &net.UnixAddr{Name: "stdio"} }
func (streamConn) SetDeadline(time.Time) error      { return nil }
func (streamConn) SetReadDeadline(time.Time) error  { return nil }
func (streamConn) SetWriteDeadline(time.Time) error { return nil }
