package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/go-units"

	"github.com/sandgate/sandgate/internal/dockerhost"
)

// A pullEvent is one line of the engine's answer to a pull.
type pullEvent struct {
	ID, Status, Error string
	ProgressDetail    struct{ Current, Total int64 }
}

func (e pullEvent) String() string {
	line := e.Status
	if e.ID != "" {
		line = e.ID + ": " + line
	}
	if done := e.ProgressDetail; done.Total > 0 {
		line += fmt.Sprintf(" %s of %s", units.BytesSize(float64(done.Current)), units.BytesSize(float64(done.Total)))
	}
	return line
}

func (p *Provisioner) pull(ctx context.Context, progress func(string)) error {
	if progress == nil {
		progress = func(string) {}
	}
	progress("pulling " + p.template.Image)
	loginCtx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	// As with the docker CLI, a login that cannot be read does not stop the pull of a public image.
	login, loginErr := dockerhost.RegistryLogin(loginCtx, p.template.Image)
	events, err := p.client.ImagePull(ctx, p.template.Image, image.PullOptions{RegistryAuth: login})
	if err == nil {
		defer func() { _ = events.Close() }()
		err = reportPull(events, progress)
	}
	switch {
	case err == nil:
		return nil
	case loginErr != nil:
		return fmt.Errorf("pull %s with no login (%w): %w", p.template.Image, loginErr, err)
	case login == "":
		return fmt.Errorf("pull %s (if it needs a login, run `docker login` as the gateway's user, or fetch it with `docker pull`): %w", p.template.Image, err)
	}
	return fmt.Errorf("pull %s with the login that `docker login` stored: %w", p.template.Image, err)
}

// reportPull passes a pull's events to progress: each change in a layer's status, and otherwise one a second.
func reportPull(events io.Reader, progress func(string)) error {
	steps := map[string]string{} // by layer
	var last time.Time
	for decoder := json.NewDecoder(events); ; {
		var event pullEvent
		switch err := decoder.Decode(&event); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case event.Error != "":
			return errors.New(event.Error)
		case steps[event.ID] != event.Status || time.Since(last) >= time.Second:
			steps[event.ID], last = event.Status, time.Now()
			progress(event.String())
		}
	}
}
