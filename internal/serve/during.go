package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/config"
)

// LogFile is the file in the state directory to which During logs. Each start empties it.
const LogFile = "run.log"

// During serves for as long as work runs, and prints nothing. Then it ends every call and job at once.
// The context that work gets ends early if a door fails. load is called for each reload.
func During(ctx context.Context, cfg *config.Config, load func() (*config.Config, error), version string, work func(context.Context, *gateway.Gateway) error) (err error) {
	dir, err := openState(cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	file, err := os.OpenFile(dir.Path(LogFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return fmt.Errorf("open the gateway's log: %w", err)
	}
	defer func() { _ = file.Close() }()
	stopAtOnce := make(chan struct{})
	close(stopAtOnce)
	options := Options{Version: version, Settings: io.Discard, ForceStop: stopAtOnce, Load: func() (*config.Config, error) {
		next, err := load()
		if err == nil {
			endJobsWithGateway(next)
		}
		return next, err
	}}
	options.Log, options.Level = NewLogger(file, cfg.Log)
	endJobsWithGateway(cfg)
	return serveFrom(dir, cfg, options, func(s *server) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		go func() {
			select {
			case err := <-s.failed:
				cancel(err)
			case <-ctx.Done():
			}
		}()
		return work(ctx, s.gateway)
	})
}

func endJobsWithGateway(cfg *config.Config) {
	cfg.Limits.DetachGrace, cfg.Limits.KeepJobsOnStop = 0, false
}

// NewLogger returns a logger with the given settings, and the variable that holds its level.
func NewLogger(w io.Writer, settings config.Log) (*slog.Logger, *slog.LevelVar) {
	level := new(slog.LevelVar)
	level.Set(settings.SlogLevel())
	if settings.Format == config.LogJSON {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level})), level
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level})), level
}
