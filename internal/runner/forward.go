package runner

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	dialTimeout = 10 * time.Second
	// stallInterval is how often a connection whose port takes no input checks that its caller is still there.
	stallInterval = time.Second
)

// forwardPort carries one connection to the sandbox's loopback, until both directions have ended.
func (s *sandbox) forwardPort(stream *wire.Stream, r wire.Forward) error {
	conn, err := s.dialLoopback(r)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := stream.Send(wire.Event{Opened: true}); err != nil {
		return err
	}
	inputEnded := make(chan struct{})
	go func() {
		// If the port takes no more, what it has already sent is still delivered.
		_, err := io.Copy(portWriter{conn, stream}, stream.Input())
		if err == nil {
			_ = conn.CloseWrite()
		}
		close(inputEnded)
		for stream.Receive(new(wire.Input)) == nil { // This fails once the gateway has reset the stream.
		}
		_ = conn.SetLinger(0) // A reset, so that input that broke off does not pass for complete.
		_ = conn.Close()
	}()
	wire.WithBuffer(func(buffer []byte) {
		for err == nil {
			var n int
			if n, err = conn.Read(buffer); n > 0 {
				err = stream.Send(wire.Event{Data: buffer[:n]})
			}
		}
	})
	if !errors.Is(err, io.EOF) {
		return fault.New(fault.Unreachable, "the connection to port %d of sandbox %s broke: %v", r.Port, s.setup.Sandbox, err)
	}
	if err := stream.Send(wire.Event{EOF: true}); err != nil {
		return err
	}
	<-inputEnded
	return nil
}

// dialLoopback connects to the first of the addresses that answers. Where the loopback is also
// the gateway's, only a port on which one of the sandbox's commands listens counts as the sandbox's.
func (s *sandbox) dialLoopback(r wire.Forward) (*net.TCPConn, error) {
	name := s.setup.Sandbox
	if s.tunnel != nil && netip.MustParseAddrPort(s.tunnel.address).Port() == r.Port {
		return nil, fault.New(fault.Forbidden, "port %d of sandbox %s is its tunnel to the gateway, which is not forwarded", r.Port, name)
	}
	own := wire.NetworkID()
	shared := own == r.GatewayNetwork || own == "" || r.GatewayNetwork == ""
	if shared && !proc.KnowsSockets {
		return nil, fault.New(fault.Forbidden, "sandbox %s shares the network of the gateway's machine, where its ports cannot be told from others: connect to the port there", name)
	}
	var failure error
	for _, address := range r.Addresses {
		target := netip.AddrPortFrom(address, r.Port)
		if shared && !proc.Listens(target, s.ownsProcess) {
			continue
		}
		conn, err := net.DialTimeout("tcp", target.String(), dialTimeout)
		if err == nil {
			return conn.(*net.TCPConn), nil
		}
		failure = cmp.Or(failure, err)
	}
	switch {
	case failure == nil:
		return nil, fault.New(fault.Unreachable, "no command of sandbox %s listens on port %d. The sandbox shares the network of the gateway's machine, whose other ports are not forwarded", name, r.Port)
	case errors.Is(failure, syscall.ECONNREFUSED):
		return nil, fault.New(fault.Unreachable, "nothing listens on port %d of the loopback of sandbox %s: start the server first", r.Port, name)
	}
	return nil, fault.New(fault.Unreachable, "cannot connect to port %d of sandbox %s: %v", r.Port, name, failure)
}

// ownsProcess reports whether p is a command of this runner, or of an earlier one in the same sandbox.
func (s *sandbox) ownsProcess(p proc.Process) bool {
	return p.Parent == os.Getpid() || strings.HasPrefix(p.Getenv(markerVariable), s.setup.ID+".")
}

// A portWriter writes to a port for as long as the gateway keeps the stream.
type portWriter struct {
	conn   *net.TCPConn
	stream *wire.Stream
}

func (w portWriter) Write(p []byte) (written int, err error) {
	for err == nil {
		_ = w.conn.SetWriteDeadline(time.Now().Add(stallInterval))
		var n int
		n, err = w.conn.Write(p[written:])
		if written += n; !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		err = w.stream.Send(wire.Event{})
	}
	return written, err
}
