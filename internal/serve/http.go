package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/sandgate/sandgate/gateway/console"
	"github.com/sandgate/sandgate/gateway/httpapi"
	"github.com/sandgate/sandgate/gateway/mcpapi"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/web"
)

// openHTTP opens the listener that the HTTP and MCP doors share.
func (s *server) openHTTP() (door, error) {
	listen := s.config.Listen
	certificate, err := loadCertificate(listen)
	if err != nil {
		return door{}, err
	}
	var tlsConfig *tls.Config
	if certificate != nil {
		s.certificate.Store(certificate)
		current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil }
		tlsConfig = &tls.Config{GetCertificate: current, MinVersion: tls.VersionTLS12}
	}
	listener, err := net.Listen("tcp", listen.HTTP)
	if err != nil {
		return door{}, fmt.Errorf("%w: choose another address with listen.http or SANDGATE_LISTEN_HTTP", err)
	}
	s.address.URL = client.LocalURL(listener.Addr().String(), tlsConfig != nil)
	s.gateway.SetURL(cmp.Or(listen.PublicURL, s.address.URL))

	calls, cancelCalls := context.WithCancelCause(context.Background())
	stopping := make(chan struct{})
	api := httpapi.New(s.gateway, httpapi.Options{Reload: s.reloadFor, AllowedOrigins: listen.AllowedOrigins, MCP: mcpapi.New(s.Version).Serve})
	addresses := append([]string{listen.HTTP, listen.PublicURL}, listen.AllowedOrigins...)
	server := web.NewServer(withConsole(api, console.New(s.gateway, console.Options{Stopping: stopping, Addresses: addresses})), s.Log)
	server.RegisterOnShutdown(sync.OnceFunc(func() { close(stopping) }))
	server.TLSConfig = tlsConfig
	server.BaseContext = func(net.Listener) context.Context { return calls }
	serve := func() error {
		var err error
		if tlsConfig != nil {
			err = server.ServeTLS(listener, "", "")
		} else {
			err = server.Serve(listener)
		}
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return fmt.Errorf("serve HTTP on %s: %w", listener.Addr(), err)
	}
	stop := func(ctx context.Context) {
		_ = server.Shutdown(ctx) // The calls that outlast ctx are ended below.
		cancelCalls(web.ErrStopping)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), web.ErrorReplyTimeout)
		defer cancel()
		web.Close(ctx, server)
	}
	return door{serve: serve, stop: stop}, nil
}

// withConsole gives /ui and the paths below it to the console, and the rest to the API.
func withConsole(api, ui http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/ui" || strings.HasPrefix(r.URL.Path, "/ui/") {
			ui.ServeHTTP(w, r)
		} else {
			api.ServeHTTP(w, r)
		}
	})
}
