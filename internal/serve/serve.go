// Package serve runs a gateway: it opens the state directory, the gateway and
// the front doors from a configuration, and closes them in order.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

// Options are what Run needs beside the configuration. Version, Log and Settings are required.
type Options struct {
	Version string
	Log     *slog.Logger
	// Settings receives the client settings, once the doors are open.
	Settings io.Writer
	// Clock times idle sandboxes and sessions. Nil is the real clock.
	Clock clockwork.Clock
	// Each value on Reload makes Run call Load, apply the result, and set Level from it.
	Reload <-chan os.Signal
	Load   func() (*config.Config, error)
	Level  *slog.LevelVar
	// Closing ForceStop ends the wait for running calls at shutdown.
	ForceStop <-chan struct{}
}

// A door is a front door whose listener is open.
type door struct {
	// serve returns nil after stop, and otherwise why the door failed.
	serve func() error
	// stop closes the listener, and ends the calls that outlast ctx.
	stop func(ctx context.Context)
}

// A server is a running gateway with its doors.
type server struct {
	Options
	config  *config.Config
	dir     *state.Dir
	gateway *gateway.Gateway
	// address is filled in by each door as it opens.
	address state.Address
	// doors are the HTTP and SSH ones, which last as long as the server.
	doors       []door
	sockets     map[socketKey]door
	certificate atomic.Pointer[tls.Certificate]
	failed      chan error
}

// Run serves until ctx ends, which is no error, or until a door fails. Then it drains.
func Run(ctx context.Context, cfg *config.Config, options Options) (err error) {
	options.Clock = cmp.Or(options.Clock, clockwork.NewRealClock())
	s := &server{Options: options, config: cfg, sockets: map[socketKey]door{}, failed: make(chan error, 1)}
	s.logWarnings()
	if s.dir, err = state.Open(cfg.StateDir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.dir.Close()) }()
	if s.gateway, err = gateway.New(cfg, s.dir, s.Log, s.Clock); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.gateway.Close()) }()
	defer s.drain()

	if err := s.openDoors(); err != nil {
		return err
	}
	if err := s.announceReady(); err != nil {
		return err
	}
	for {
		select {
		case <-s.Reload:
			s.reload()
		case <-ctx.Done():
			return nil
		case err := <-s.failed:
			return err
		}
	}
}

func (s *server) logWarnings() {
	for _, warning := range s.config.Warnings {
		s.Log.Warn(warning)
	}
}

func (s *server) openDoors() error {
	openers := []func() (door, error){s.openHTTP}
	if s.config.Listen.SSH != "" {
		openers = append(openers, s.openSSH)
	}
	for _, open := range openers {
		d, err := open()
		if err != nil {
			return err
		}
		s.doors = append(s.doors, d)
		go s.serveDoor(d)
	}
	sockets, err := s.listenForDocker(s.config)
	for _, k := range sockets {
		s.openDocker(k)
	}
	return err
}

// serveDoor serves d. If d fails, it makes Run return the error.
func (s *server) serveDoor(d door) {
	if err := d.serve(); err != nil {
		select {
		case s.failed <- err:
		default:
		}
	}
}

func (s *server) announceReady() error {
	settings, err := s.clientSettings()
	if err != nil {
		return err
	}
	if err := s.dir.SaveAddress(s.address); err != nil {
		return err
	}
	s.Log.Info("ready", "url", s.address.URL, "state_dir", s.config.StateDir, "version", s.Version)
	if _, err := io.WriteString(s.Settings, settings); err != nil {
		s.Log.Warn("cannot print the client settings", "error", err)
	}
	return nil
}

// lastReplyTimeout bounds the wait for clients to read their last results, once no call is running.
const lastReplyTimeout = 3 * time.Second

// drain waits for the running calls, and then closes the doors. They stay open during
// the wait, so that a new caller learns why it is refused and an operator can still lock.
func (s *server) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), s.config.Limits.DrainTime)
	defer cancel()
	go func() {
		select {
		case <-s.ForceStop:
			cancel()
		case <-ctx.Done():
		}
	}()
	idle := s.gateway.Drain()
	s.Log.Info("stopping", "drain_time", s.config.Limits.DrainTime.String())
	select {
	case <-idle:
	case <-ctx.Done():
		s.Log.Warn("ending the calls that are still running")
	}
	linger, cancelLinger := context.WithTimeout(ctx, lastReplyTimeout)
	defer cancelLinger()
	stopAll(linger, slices.AppendSeq(s.doors, maps.Values(s.sockets)))
}

func stopAll(ctx context.Context, doors []door) {
	var stopping sync.WaitGroup
	for _, d := range doors {
		stopping.Go(func() { d.stop(ctx) })
	}
	stopping.Wait()
}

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
