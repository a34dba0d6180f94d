package link

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

const (
	// tunnelStallTimeout is how long a stream may carry nothing either way. A forge
	// can be quiet for minutes over a large pack.
	tunnelStallTimeout = 10 * time.Minute
	// tunnelIdleTimeout is how long a stream may wait for a request.
	tunnelIdleTimeout = 30 * time.Second
	maxTunnelHeader   = 64 << 10
)

// serveTunnel answers the streams that a runner opens, until that runner is gone.
func (l *Link) serveTunnel(session *yamux.Session) {
	server := &http.Server{
		Handler:           l.config.Tunnel,
		BaseContext:       func(net.Listener) context.Context { return l.ctx },
		ReadHeaderTimeout: tunnelIdleTimeout, IdleTimeout: tunnelIdleTimeout, MaxHeaderBytes: maxTunnelHeader,
		ErrorLog: slog.NewLogLogger(l.config.Log.Handler(), slog.LevelWarn),
	}
	_ = server.Serve(tunnelListener{session, tunnelStallTimeout}) // The link reports the session's end.
}

type tunnelListener struct {
	*yamux.Session
	stallTimeout time.Duration
}

func (l tunnelListener) Accept() (net.Conn, error) {
	stream, err := l.AcceptStream()
	if err != nil {
		// The session's own error may call itself temporary, which Serve would retry forever.
		return nil, net.ErrClosed
	}
	return &timeoutStream{stream, l.stallTimeout, time.AfterFunc(l.stallTimeout, func() { _ = stream.Reset() })}, nil
}

// A timeoutStream is reset when it has not been read or written for timeout.
type timeoutStream struct {
	*yamux.Stream
	timeout time.Duration
	timer   *time.Timer
}

func (s *timeoutStream) Read(p []byte) (int, error) {
	s.timer.Reset(s.timeout)
	return s.Stream.Read(p)
}

func (s *timeoutStream) Write(p []byte) (int, error) {
	s.timer.Reset(s.timeout)
	return s.Stream.Write(p)
}

func (s *timeoutStream) Close() error {
	s.timer.Stop()
	return s.Stream.Close()
}
