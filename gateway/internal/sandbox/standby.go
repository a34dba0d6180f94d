package sandbox

// This file has what a sandbox needs to come from a warm pool.

import (
	"cmp"
	"context"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
)

// Instance is the name by which the sandbox's provisioner knows it.
func (s *Sandbox) Instance() string { return cmp.Or(s.Origin.Instance, s.Name) }

// NewStandby starts a runner in a container or Pod that is no sandbox yet.
func (services *Services) NewStandby(ctx context.Context, settings config.Sandbox) (*link.Standby, error) {
	b, err := openBackend(&Spec{Sandbox: settings, Config: &config.Config{}}, "")
	if err != nil {
		return nil, err
	}
	standby, err := link.NewStandby(ctx, services.Runners, link.Target{Backend: b, RunnerPath: settings.RunnerPath, Setup: wire.Setup{WorkingDir: settings.WorkingDir}})
	if err != nil {
		_ = b.Close() // The first failure is the one to report.
		return nil, err
	}
	go func() {
		<-standby.Lost()
		_ = b.Close() // It only drops idle connections.
	}()
	return standby, nil
}

// ConnectTo makes standby the first runner of a new sandbox. If it fails, the caller must close standby.
func (s *Sandbox) ConnectTo(ctx context.Context, standby *link.Standby) error {
	// The link would do this too, but it keeps only the words of a provisioner's error.
	if err := s.wake(ctx); err != nil {
		return err
	}
	s.standby.Store(standby)
	_, err := s.Link.Runner(ctx)
	return err
}
