// Package serve runs a gateway: it joins the configuration, the state
// directory, the pipeline and the front doors, and takes them down in order.
package serve

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

// drainTime is how long running calls may go on once the gateway is told to stop.
const drainTime = 3 * time.Second

// Options are what Run needs beside the configuration. All but Clock are required.
type Options struct {
	Version string
	Log     *slog.Logger
	// Settings receives the client settings, once the doors are open.
	Settings io.Writer
	// Clock tells when what is idle expires. Nil is the real one.
	Clock clockwork.Clock
}

// A door is a front door whose listener is open.
type door struct {
	// serve returns nil after stop, and otherwise why the door failed.
	serve func() error
	// stop closes the listener, and ends the calls that outlast ctx.
	stop func(ctx context.Context)
}

// A server is what the doors are opened from.
type server struct {
	Options
	config  *config.Config
	dir     *state.Dir
	gateway *gateway.Gateway
	// address is filled in by each door as it opens.
	address state.Address
}

// Run serves until ctx ends, which is no error, or until a door fails.
func Run(ctx context.Context, cfg *config.Config, options Options) (err error) {
	for _, warning := range cfg.Warnings {
		options.Log.Warn(warning)
	}
	if options.Clock == nil {
		options.Clock = clockwork.NewRealClock()
	}
	s := &server{Options: options, config: cfg}
	if s.dir, err = state.Open(cfg.StateDir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.dir.Close()) }()
	if s.gateway, err = gateway.New(cfg, s.dir, s.Log, s.Clock); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.gateway.Close()) }()

	openers := []func() (door, error){s.openHTTP}
	if cfg.Listen.SSH != "" {
		openers = append(openers, s.openSSH)
	}
	openers = append(openers, s.dockerOpeners()...)
	failed := make(chan error, len(openers))
	var doors []door
	defer func() { stopAll(ctx, doors) }()
	for _, open := range openers {
		d, err := open()
		if err != nil {
			return err
		}
		doors = append(doors, d)
		go func() { failed <- d.serve() }()
	}
	if err := s.announce(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		s.Log.Info("stopping")
		return nil
	case err := <-failed:
		return err
	}
}

func (s *server) announce() error {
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

func stopAll(ctx context.Context, doors []door) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	var stopping sync.WaitGroup
	for _, d := range doors {
		stopping.Go(func() { d.stop(ctx) })
	}
	stopping.Wait()
}
