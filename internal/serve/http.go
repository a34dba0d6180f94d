package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/sandgate/sandgate/gateway/httpapi"
	"github.com/sandgate/sandgate/gateway/mcpapi"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/fault"
)

// farewellTime is how long a call that was ended has to tell its caller.
const farewellTime = time.Second

// openHTTP opens the listener that the HTTP and MCP doors share.
func (s *server) openHTTP() (door, error) {
	listen := s.config.Listen
	certificate, err := loadCertificate(listen)
	if err != nil {
		return door{}, err
	}
	var secure *tls.Config
	if certificate != nil {
		s.certificate.Store(certificate)
		current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil }
		secure = &tls.Config{GetCertificate: current, MinVersion: tls.VersionTLS12}
	}
	calls, endCalls := context.WithCancelCause(context.Background())
	listener, err := new(net.ListenConfig).Listen(calls, "tcp", listen.HTTP)
	if err != nil {
		endCalls(nil)
		return door{}, fmt.Errorf("%w: choose another address with listen.http or SANDGATE_LISTEN_HTTP", err)
	}
	s.address.URL = client.LocalURL(listener.Addr().String(), secure != nil)

	// No read or write timeout: commands and transfers take as long as they take.
	web := &http.Server{
		Handler:           httpapi.New(s.gateway, httpapi.Options{AllowedOrigins: listen.AllowedOrigins, MCP: mcpapi.New(s.Version).Serve}),
		TLSConfig:         secure,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return calls },
	}
	serve := func() error {
		var err error
		if secure != nil {
			err = web.ServeTLS(listener, "", "")
		} else {
			err = web.Serve(listener)
		}
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return fmt.Errorf("serve HTTP on %s: %w", listener.Addr(), err)
	}
	stop := func(ctx context.Context) {
		err := web.Shutdown(ctx)
		endCalls(fault.New(fault.Unreachable, "the gateway is stopping and ended this call, which may have run in part"))
		if err == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTime)
		defer cancel()
		if web.Shutdown(ctx) != nil {
			_ = web.Close() // Its only error is from the listener, which is closed.
		}
	}
	return door{serve: serve, stop: stop}, nil
}
