// Package workspace keeps the containers and volumes of sandboxes that are made
// on demand. Labels on the engine say whose they are, and it touches no others.
package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/dockerhost"
)

var (
	// ErrExists means that the engine already has a volume or a container under the workspace's name.
	ErrExists = errors.New("the name is taken on the Docker engine")
	// errNotFound means that the workspace's volume has gone.
	errNotFound = errors.New("the workspace's volume is not on the Docker engine")
)

// patience bounds a step that is seen through although its caller has left.
const patience = time.Minute

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

// Workspaces are those that one gateway makes from one template. Calls for
// different names may run at once; the caller orders those for one name.
type Workspaces struct {
	template config.Template
	gateway  string
	client   *client.Client
}

// New chooses the template's engine. It does not connect. gateway is an id of
// letters and digits that stays the same when the gateway restarts.
func New(template config.Template, gateway string) (*Workspaces, error) {
	if !validName.MatchString(gateway) {
		return nil, fmt.Errorf("%q is not a gateway's id", gateway)
	}
	api, err := dockerhost.Client(template.Host)
	if err != nil {
		return nil, fmt.Errorf("template %q: %w", template.Name, err)
	}
	// A socket takes requests through a read-only mount too.
	if socket, ok := strings.CutPrefix(api.DaemonHost(), "unix://"); ok {
		for _, m := range template.Mounts {
			if m.Exposes(socket) {
				return nil, fmt.Errorf("template %q mounts %s, which holds the Docker engine's socket: choose another directory", template.Name, m.Directory)
			}
		}
	}
	return &Workspaces{template: template, gateway: gateway, client: api}, nil
}

// Close drops the idle connections to the engine. Containers go on running.
func (w *Workspaces) Close() error { return w.client.Close() }

// ContainerName is the engine's name for the workspace's container and its volume.
func (w *Workspaces) ContainerName(name string) string { return "sandgate-" + w.gateway + "-" + name }

// Create makes a volume and a running container, and returns the container's
// id. List gives labels back. progress, if not nil, gets a line for each step
// of a pull. A Create that fails leaves nothing behind but a pulled image.
func (w *Workspaces) Create(ctx context.Context, name string, labels map[string]string, progress func(string)) (string, error) {
	if !validName.MatchString(name) {
		return "", fmt.Errorf("%q is not a valid name: use up to 128 letters, digits, '.', '_' and '-', starting with a letter or digit", name)
	}
	labels = w.label(name, labels)
	labels[labelInstance] = rand.Text()
	if err := w.createVolume(ctx, name, labels); err != nil {
		return "", w.explain("create", name, err)
	}
	id, err := w.run(ctx, name, labels, progress)
	if err != nil {
		ctx, cancel := seeThrough(ctx)
		defer cancel()
		err = errors.Join(err, w.client.VolumeRemove(ctx, w.ContainerName(name), false))
	}
	return id, w.explain("create", name, err)
}

// Start makes sure that the workspace's container runs, and returns its id.
// If it has gone, a new one is made over the volume.
func (w *Workspaces) Start(ctx context.Context, name string) (string, error) {
	id, err := w.start(ctx, name)
	return id, w.explain("start", name, err)
}

func (w *Workspaces) start(ctx context.Context, name string) (string, error) {
	found, err := w.findContainer(ctx, name)
	switch {
	case err != nil:
		return "", err
	case found == nil:
		labels, err := w.findVolume(ctx, name)
		if err != nil {
			return "", err
		}
		return w.run(ctx, name, labels, nil)
	case found.State.Paused:
		err = w.client.ContainerUnpause(ctx, found.ID)
	case !found.State.Running:
		err = w.boot(ctx, found.ID)
	}
	if err != nil {
		return "", err
	}
	return found.ID, nil
}

// Stop ends the container's processes at once, and keeps its files. One that
// is stopped or has gone is no error.
func (w *Workspaces) Stop(ctx context.Context, name string) error {
	found, err := w.findContainer(ctx, name)
	if found != nil {
		err = unlessGone(w.client.ContainerStop(ctx, found.ID, container.StopOptions{}))
	}
	return w.explain("stop", name, err)
}

// Remove deletes the container and the volume. One that has gone is no error.
func (w *Workspaces) Remove(ctx context.Context, name string) error {
	found, err := w.findContainer(ctx, name)
	if found != nil {
		err = w.removeContainer(ctx, found.ID)
	}
	if err == nil {
		if _, err = w.findVolume(ctx, name); errors.Is(err, errNotFound) {
			return nil
		}
	}
	if err == nil {
		err = unlessGone(w.client.VolumeRemove(ctx, w.ContainerName(name), false))
	}
	return w.explain("remove", name, err)
}

// seeThrough is for a request that makes or undoes something. The engine would
// finish it after a cancellation, and nobody would know the outcome.
func seeThrough(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), patience)
}

func unlessGone(err error) error {
	if cerrdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// explain says what failed, and adds the remedy where the engine's wording shows it.
func (w *Workspaces) explain(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	var remedy string
	switch text := err.Error(); {
	case client.IsErrConnectionFailed(err):
		remedy = "cannot reach the Docker engine at " + w.client.DaemonHost() + ": check that it runs and that this user may use it: "
	case strings.Contains(text, "unable to find user"), strings.Contains(text, "unable to find group"):
		remedy = "the image has no such user or group: set user to one that it has, or to a numeric UID:GID: "
	case strings.Contains(text, "network "+w.template.Network+" not found"):
		remedy = "run `docker network create " + w.template.Network + "`, or correct network: "
	}
	if name != "" {
		verb += fmt.Sprintf(" sandbox %q", name)
	}
	return fmt.Errorf("cannot %s of template %q: %s%w", verb, w.template.Name, remedy, err)
}
