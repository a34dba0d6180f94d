// Package docker provisions each sandbox as a container, with a volume for its
// workspace. Labels on both say which gateway and template they belong to.
package docker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/dockerhost"
	"github.com/sandgate/sandgate/internal/valid"
)

// errNotFound means that the workspace's volume has gone.
var errNotFound = errors.New("the workspace's volume is not on the Docker engine")

// stepTimeout bounds a request to the engine that the caller cannot cancel.
const stepTimeout = time.Minute

// A Provisioner implements [provision.Provisioner] on one Docker engine.
type Provisioner struct {
	template  config.Template
	gatewayID string
	client    *client.Client
	// aliased is the name of a sandbox that answers to alias on its network.
	aliased, alias string
}

// New chooses the template's engine, and does not connect. gatewayID is made of
// letters and digits, and stays the same when the gateway restarts.
func New(template config.Template, gatewayID string) (*Provisioner, error) {
	if !valid.Name(gatewayID) {
		return nil, fmt.Errorf("%q is not a gateway's id", gatewayID)
	}
	api, err := dockerhost.Client(template.Host)
	if err != nil {
		return nil, fmt.Errorf("template %q: %w", template.Name, err)
	}
	// Even a read-only mount of the socket would let a sandbox control the engine.
	if socket, ok := strings.CutPrefix(api.DaemonHost(), "unix://"); ok {
		for _, m := range template.Mounts {
			if m.Exposes(socket) {
				return nil, fmt.Errorf("template %q mounts %s, which holds the Docker engine's socket: choose another directory", template.Name, m.Directory)
			}
		}
	}
	return &Provisioner{template: template, gatewayID: gatewayID, client: api}, nil
}

// Close drops the idle connections to the engine. Containers go on running.
func (p *Provisioner) Close() error { return p.client.Close() }

// containerName is the engine's name for a sandbox's container, and for its volume.
func (p *Provisioner) containerName(name string) string {
	return "sandgate-" + p.gatewayID + "-" + name
}

// Settings returns the template's settings, with the sandbox's container as the backend.
func (p *Provisioner) Settings(name string) config.Sandbox {
	return p.template.Sandbox(name, p.containerName(name))
}

// Create makes a volume and a running container, and pulls the image if the
// engine lacks it. If it fails, only a pulled image is left behind.
func (p *Provisioner) Create(ctx context.Context, name, owner string, progress func(string)) error {
	if !valid.Name(name) {
		return fmt.Errorf("%q is not a valid name: %s", name, valid.NameRule)
	}
	labels := p.newLabels(name, owner)
	if err := p.createVolume(ctx, name, labels); err != nil {
		return p.wrapError("create", name, err)
	}
	err := p.run(ctx, name, labels, progress)
	if err != nil {
		ctx, cancel := uncancelable(ctx)
		defer cancel()
		err = errors.Join(err, p.client.VolumeRemove(ctx, p.containerName(name), false))
	}
	return p.wrapError("create", name, err)
}

// Start makes sure that the sandbox's container runs. If someone has removed
// the container, Start creates another with the same volume.
func (p *Provisioner) Start(ctx context.Context, name string) (fresh bool, err error) {
	found, err := p.findContainer(ctx, name)
	fresh = err == nil && (found == nil || !found.State.Running && !found.State.Paused)
	if found != nil && name == p.aliased {
		err = p.addAlias(ctx, found)
	}
	switch {
	case err != nil:
	case found == nil:
		var labels map[string]string
		if labels, err = p.findVolume(ctx, name); err == nil {
			err = p.run(ctx, name, labels, nil)
		}
	case found.State.Paused:
		err = p.client.ContainerUnpause(ctx, found.ID)
	case !found.State.Running:
		if err = p.recheckHostName(ctx, p.hostName(name), found); err == nil {
			err = p.startContainer(ctx, found.ID)
		}
	}
	return fresh, p.wrapError("start", name, err)
}

// Stop ends the container's processes at once, and keeps its files. One that
// is stopped or has gone is no error.
func (p *Provisioner) Stop(ctx context.Context, name string) error {
	found, err := p.findContainer(ctx, name)
	if found != nil {
		err = ignoreNotFound(p.client.ContainerStop(ctx, found.ID, container.StopOptions{}))
	}
	return p.wrapError("stop", name, err)
}

// Remove deletes the container and the volume. One that has gone is no error.
func (p *Provisioner) Remove(ctx context.Context, name string) error {
	found, err := p.findContainer(ctx, name)
	if found != nil {
		err = p.removeContainer(ctx, found.ID)
	}
	if err == nil {
		if _, err = p.findVolume(ctx, name); errors.Is(err, errNotFound) {
			return nil
		}
	}
	if err == nil {
		err = ignoreNotFound(p.client.VolumeRemove(ctx, p.containerName(name), false))
	}
	return p.wrapError("remove", name, err)
}

// uncancelable returns a context for a request that creates or removes something.
// The engine would finish such a request even if it were canceled, so we wait to learn the outcome.
func uncancelable(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
}

func ignoreNotFound(err error) error {
	if cerrdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// wrapError adds to err what failed and, for the engine's common errors, what to do. It returns nil for nil.
func (p *Provisioner) wrapError(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	var remedy string
	switch text := err.Error(); {
	case client.IsErrConnectionFailed(err):
		remedy = "cannot reach the Docker engine at " + p.client.DaemonHost() + ": check that it runs and that this user may use it: "
	case strings.Contains(text, "unable to find user"), strings.Contains(text, "unable to find group"):
		remedy = "the image has no such user or group: set user to one that it has, or to a numeric UID:GID: "
	case strings.Contains(text, "could not select device driver"), strings.Contains(text, "failed to discover GPU vendor"):
		remedy = "the engine offers no GPUs: install the NVIDIA Container Toolkit on its machine, or remove gpus: "
	case strings.Contains(text, "network "+p.template.Network+" not found"), strings.Contains(text, p.template.Network+": network not found"):
		remedy = "run `docker network create " + p.template.Network + "`, or correct network: "
	}
	if name != "" {
		verb += fmt.Sprintf(" sandbox %q", name)
	}
	return fmt.Errorf("cannot %s of template %q: %s%w", verb, p.template.Name, remedy, err)
}
