package link

import (
	"context"
	"errors"

	"github.com/libp2p/go-yamux/v5"

	"github.com/sandgate/sandgate/internal/boot"
	"github.com/sandgate/sandgate/internal/wire"
)

// A Standby is a runner that has started, and waits to be told which sandbox it serves.
// It runs nothing until a link gets it in a [Target].
type Standby struct{ runner *Runner }

// NewStandby starts a runner. Of target.Setup it reads only WorkingDir.
func NewStandby(ctx context.Context, runners boot.Source, target Target) (*Standby, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	r, err := startRunner(ctx, runners, target, true)
	if err != nil {
		return nil, err
	}
	return &Standby{r}, nil
}

// Lost returns a channel that is closed when the connection to the runner ends.
func (s *Standby) Lost() <-chan struct{} { return s.runner.session.CloseChan() }

// Close ends the runner.
func (s *Standby) Close() { _ = s.runner.session.Close() }

// startRunner returns a runner that has yet to get its Setup. It can open streams only if tunnel is set.
func startRunner(ctx context.Context, runners boot.Source, target Target, tunnel bool) (*Runner, error) {
	r := &Runner{earlier: map[string]*attachment{}}
	stream, err := boot.Start(ctx, target.Backend, runners, boot.Options{RunnerPath: target.RunnerPath, Avoid: target.Setup.WorkingDir, Stderr: &r.stderr})
	if err != nil {
		return nil, err
	}
	if r.session, err = wire.GatewaySide(countedStream{stream, &r.reads}, tunnel); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return r, nil
}

// refuseStreams is for a standby that turns out to have no tunnel.
func refuseStreams(session *yamux.Session) {
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		_ = stream.Reset()
	}
}
