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
		c.MaxIncomingStreams = TunnelStreams + TunnelStreams/4 // The two ends see a stream end at different times.
	}
	return yamux.Client(conn{runner}, c, nil)
}

// RunnerSide is the other end of [GatewaySide]. It is the more patient of the
// two, since giving up ends every command.
func RunnerSide(gateway io.ReadWriteCloser) (*yamux.Session, error) {
	c := sessionConfig(30*time.Second, 2*time.Minute)
	c.MaxIncomingStreams = 1 << 16
	return yamux.Server(conn{gateway}, c, nil)
}

func sessionConfig(keepAlive, patience time.Duration) *yamux.Config {
	c := yamux.DefaultConfig()
	c.AcceptBacklog = 1024
	c.KeepAliveInterval = keepAlive
	c.ConnectionWriteTimeout = patience
	// This is the most that piles up behind a reader that stalls.
	c.MaxStreamWindowSize = 2 << 20
	c.LogOutput = io.Discard
	return c
}

// conn dresses a byte stream as the net.Conn that yamux asks for. Keepalives
// do the work of deadlines.
type conn struct{ io.ReadWriteCloser }

func (conn) LocalAddr() net.Addr              { return &net.UnixAddr{Name: "stdio"} }
func (conn) RemoteAddr() net.Addr             { return &net.UnixAddr{Name: "stdio"} }
func (conn) SetDeadline(time.Time) error      { return nil }
func (conn) SetReadDeadline(time.Time) error  { return nil }
func (conn) SetWriteDeadline(time.Time) error { return nil }
