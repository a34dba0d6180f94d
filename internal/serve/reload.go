package serve

import (
	"crypto/tls"
	"fmt"

	"github.com/sandgate/sandgate/internal/config"
)

// A pendingReload is a new configuration, with the certificate and sockets that were opened for it.
type pendingReload struct {
	config      *config.Config
	needRestart []string
	certificate *tls.Certificate
	sockets     []socket
}

// reload reads the configuration again and applies it. If any part fails, nothing changes.
func (s *server) reload() {
	var next pendingReload
	err := s.gateway.Reload(func() (*config.Config, error) {
		err := s.prepare(&next)
		return next.config, err
	})
	if err != nil {
		closeSockets(next.sockets)
		s.Log.Error("the configuration was not reloaded, and the old one stays in force", "error", err)
		return
	}
	s.config = next.config
	s.certificate.Store(next.certificate)
	s.updateSockets(next.sockets)
	if s.Level != nil {
		s.Level.Set(s.config.Log.SlogLevel())
	}
	s.logWarnings()
	for _, key := range next.needRestart {
		s.Log.Warn("a changed setting takes a restart, and keeps its old value until then", "key", key)
	}
	s.Log.Info("configuration reloaded")
}

// prepare loads the configuration and opens what it names. It holds every step that can fail, other than the gateway's own.
func (s *server) prepare(next *pendingReload) (err error) {
	if next.config, err = s.Load(); err != nil {
		return err
	}
	if next.needRestart, err = next.config.KeepRestartOnly(s.config); err != nil {
		return err
	}
	if next.certificate, err = loadCertificate(next.config.Listen); err != nil {
		return err
	}
	next.sockets, err = s.listenForDocker(next.config)
	return err
}

// loadCertificate returns nil where TLS is off.
func loadCertificate(listen config.Listen) (*tls.Certificate, error) {
	if listen.TLSCert == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(listen.TLSCert, listen.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("load listen.tls_cert and listen.tls_key: %w", err)
	}
	return &certificate, nil
}
