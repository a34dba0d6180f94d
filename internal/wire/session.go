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
	return yamux.Client(streamConn{runner}, c, nil)
}

// RunnerSide is the other end of [GatewaySide]. Its timeouts are longer, because a runner that drops
// the connection ends every command.
func RunnerSide(gateway io.ReadWriteCloser) (*yamux.Session, error) {
	c := sessionConfig(30*time.Second, 2*time.Minute)
	c.MaxIncomingStreams = 1 << 16
	return yamux.Server(streamConn{gateway}, c, nil)
}

func sessionConfig(keepAlive, writeTimeout time.Duration) *yamux.Config {
	c := yamux.DefaultConfig()
	c.AcceptBacklog = 1024
	c.KeepAliveInterval = keepAlive
	c.ConnectionWriteTimeout = writeTimeout
	// This bounds what is buffered for a stream whose reader has stalled.
	c.MaxStreamWindowSize = 2 << 20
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

// MaxShellState bounds the bytes in a ShellState, so that it fits in one Event
// and the next shell can always be started with it.
const MaxShellState = 96 << 10

// A ShellState is the directory and variables that a session carries from one call to the next.
type ShellState struct {
	Dir string
	// Set, as NAME=VALUE, and Unset are how its exported variables differ from the sandbox's own.
	Set, Unset []string
}

// Size is what counts against MaxShellState. It allows for the encoding.
func (s *ShellState) Size() int {
	const overhead = 8
	size := len(s.Dir)
	for _, list := range [][]string{s.Set, s.Unset} {
		for _, entry := range list {
			size += len(entry) + overhead
		}
	}
	return size
}
