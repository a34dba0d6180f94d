// Package serve runs a gateway: it opens the state directory, the gateway and
// the front doors from a configuration, and closes them in order.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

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
	// reloading guards config, sockets and stopping, since a reload may come from the HTTP door.
	reloading sync.Mutex
	stopping  bool
}

// Run serves until ctx ends, which is no error, or until a door fails. Then it drains.
func Run(ctx context.Context, cfg *config.Config, options Options) (err error) {
	dir, err := openState(cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	return serveFrom(dir, cfg, options, func(s *server) error {
		for {
			select {
			case <-s.Reload:
				s.reloadOnSignal()
			case <-ctx.Done():
				return nil
			case err := <-s.failed:
				return err
			}
		}
	})
}

// serveFrom opens the gateway and its doors, and closes them when wait returns.
func serveFrom(dir *state.Dir, cfg *config.Config, options Options, wait func(*server) error) (err error) {
	if options.Clock == nil {
		options.Clock = clockwork.NewRealClock()
	}
	s := &server{Options: options, config: cfg, dir: dir, sockets: map[socketKey]door{}, failed: make(chan error, 1)}
	s.logWarnings()
	if s.gateway, err = gateway.New(cfg, s.dir, s.Log, s.Clock); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.gateway.Close()) }()
	defer s.linkStateDir()()
	defer s.linkProject()()
	defer s.drain()

	if err := s.start(); err != nil {
		return err
	}
	return wait(s)
}

func (s *server) start() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if err := s.openDoors(); err != nil {
		return err
	}
	s.saveContact()
	return s.announceReady()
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
