package serve

import (
	"context"
	"crypto/tls"
	"fmt"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// A pendingReload is a new configuration, with the certificate and sockets that were opened for it.
type pendingReload struct {
	config      *config.Config
	needRestart []string
	certificate *tls.Certificate
	sockets     []socket
}

type loadFunc = func() (*config.Config, error)

func (s *server) reloadOnSignal() {
	if _, err := s.reload(s.gateway.Reload); err != nil {
		s.Log.Error("the configuration was not reloaded, and the old one stays in force", "error", err)
	}
}

// reloadFor reloads at the request of caller, who is told of a failure.
func (s *server) reloadFor(ctx context.Context, caller *gateway.Caller) (report gateway.ReloadReport, err error) {
	needRestart, err := s.reload(func(load loadFunc) (err error) {
		report, err = caller.Reload(ctx, load)
		return err
	})
	if err != nil && fault.From(err).Code == fault.BadInput {
		s.Log.Error("a reload was refused", "client", caller.Name(), "error", err)
	}
	report.NeedRestart = needRestart
	return report, err
}

// reload has apply put the configuration in force in the gateway, and then updates the
// doors. If any part fails, nothing changes.
func (s *server) reload(apply func(loadFunc) error) (needRestart []string, err error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.stopping {
		return nil, fault.New(fault.Unavailable, "the gateway is stopping, and reads its configuration when it next starts")
	}
	var next pendingReload
	err = apply(func() (*config.Config, error) {
		err := s.prepare(&next)
		return next.config, err
	})
	if err != nil {
		closeSockets(next.sockets)
		return nil, err
	}
	s.config = next.config
	s.certificate.Store(next.certificate)
	s.saveContact()
	s.updateSockets(next.sockets)
	if s.Level != nil {
		s.Level.Set(s.config.Log.SlogLevel())
	}
	s.logWarnings()
	for _, key := range next.needRestart {
		s.Log.Warn("a changed setting takes a restart, and keeps its old value until then", "key", key)
	}
	s.Log.Info("configuration reloaded")
	return next.needRestart, nil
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
