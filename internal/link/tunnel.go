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
	// tunnelSilence is how long a stream may carry nothing either way. A forge
	// can be quiet for minutes over a large pack.
	tunnelSilence = 10 * time.Minute
	// tunnelIdle is how long it may wait for a request.
	tunnelIdle      = 30 * time.Second
	maxTunnelHeader = 64 << 10
)

// serveTunnel answers the streams that a runner opens, until that runner is gone.
func (l *Link) serveTunnel(session *yamux.Session) {
	server := &http.Server{
		Handler:           l.config.Tunnel,
		BaseContext:       func(net.Listener) context.Context { return l.ctx },
		ReadHeaderTimeout: tunnelIdle, IdleTimeout: tunnelIdle, MaxHeaderBytes: maxTunnelHeader,
		ErrorLog: slog.NewLogLogger(l.config.Log.Handler(), slog.LevelWarn),
	}
	_ = server.Serve(tunnelListener{session, tunnelSilence}) // The link reports the session's end.
}

type tunnelListener struct {
	*yamux.Session
	silence time.Duration
}

func (l tunnelListener) Accept() (net.Conn, error) {
	stream, err := l.AcceptStream()
	if err != nil {
		// The session's own error may call itself temporary, which Serve would retry forever.
		return nil, net.ErrClosed
	}
	return &watchedStream{stream, l.silence, time.AfterFunc(l.silence, func() { _ = stream.Reset() })}, nil
}

// A watchedStream is reset when it has been silent for too long.
type watchedStream struct {
	*yamux.Stream
	silence time.Duration
	watch   *time.Timer
}

func (s *watchedStream) Read(p []byte) (int, error) {
	s.watch.Reset(s.silence)
	return s.Stream.Read(p)
}

func (s *watchedStream) Write(p []byte) (int, error) {
	s.watch.Reset(s.silence)
	return s.Stream.Write(p)
}

func (s *watchedStream) Close() error {
	s.watch.Stop()
	return s.Stream.Close()
}
