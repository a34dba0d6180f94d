// Package docker starts shells in a running Docker container.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync/atomic"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/backends/internal/handshake"
	"github.com/sandgate/sandgate/internal/dockerhost"
)

// Config names a container.
type Config struct {
	// Host is the engine, as unix://PATH or tcp://HOST:PORT. If empty, it is
	// DOCKER_HOST, else the current Docker context, else the default socket.
	Host string
	// Container is a name or an ID. It is looked up anew for each shell, so a
	// container that is replaced under the same name is found again.
	Container string
	// User is USER[:GROUP], by name or number. If empty, it is the container's own.
	User string
}

// Container is what the engine says of a running container.
type Container struct {
	ID         string
	Name       string // without a leading slash
	User       string // the container's own, whatever Config.User says; empty means root
	Image      string
	WorkingDir string // "/" if the container sets none
}

// A Backend starts shells in one container. It is safe for concurrent use.
type Backend struct {
	config Config
	client *client.Client
	closed atomic.Bool
}

var _ backends.Backend = (*Backend)(nil)

var containerName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)

// New checks config and chooses the engine. It does not connect.
func New(config Config) (*Backend, error) {
	config.Container = strings.TrimPrefix(config.Container, "/")
	if !containerName.MatchString(config.Container) {
		return nil, fmt.Errorf("%q is not a container's name or ID: set container to one that `docker ps` lists", config.Container)
	}
	api, err := dockerhost.Client(config.Host)
	if err != nil {
		return nil, err
	}
	config.Host = api.DaemonHost()
	return &Backend{config: config, client: api}, nil
}

// Inspect describes the container. It fails unless the container is running.
func (b *Backend) Inspect(ctx context.Context) (Container, error) {
	info, err := b.client.ContainerInspect(ctx, b.config.Container)
	if err != nil {
		return Container{}, b.explain(err)
	}
	if info.ContainerJSONBase == nil || info.State == nil || info.Config == nil {
		return Container{}, fmt.Errorf("the Docker engine at %s gave no details of container %q", b.config.Host, b.config.Container)
	}
	switch name := b.config.Container; {
	case info.State.Paused:
		return Container{}, fmt.Errorf("container %q is paused: run `docker unpause %[1]s`", name)
	case info.State.Restarting:
		return Container{}, fmt.Errorf("container %q is restarting: see `docker logs %[1]s`", name)
	case !info.State.Running:
		return Container{}, fmt.Errorf("container %q is not running (%s): run `docker start %[1]s`", name, info.State.Status)
	}
	return Container{
		ID:         info.ID,
		Name:       strings.TrimPrefix(info.Name, "/"),
		User:       info.Config.User,
		Image:      info.Config.Image,
		WorkingDir: cmp.Or(info.Config.WorkingDir, "/"),
	}, nil
}

// Open starts sh in the container, with two requests to the engine.
// The engine cannot kill it: the shell ends when it sees its input end.
func (b *Backend) Open(ctx context.Context, stderr io.Writer) (backends.Stream, error) {
	if b.closed.Load() {
		return nil, errors.New("the Docker backend is closed")
	}
	exec, err := b.client.ContainerExecCreate(ctx, b.config.Container, container.ExecOptions{
		User: b.config.User, Cmd: []string{"sh"},
		AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if cerrdefs.IsConflict(err) {
		if _, state := b.Inspect(ctx); state != nil {
			return nil, state
		}
	}
	if err != nil {
		return nil, b.explain(err)
	}
	attached, err := b.attach(ctx, exec.ID)
	if err != nil {
		return nil, b.explain(err)
	}
	shell := newStream(attached.Conn, stderr)
	if err := handshake.Await(ctx, shell); err != nil {
		_ = shell.Close()
		return nil, b.explain(err)
	}
	return shell, nil
}

// attach starts an exec. The client ignores ctx while it waits for the upgrade.
func (b *Backend) attach(ctx context.Context, id string) (types.HijackedResponse, error) {
	type result struct {
		response types.HijackedResponse
		err      error
	}
	done := make(chan result)
	go func() {
		response, err := b.client.ContainerExecAttach(ctx, id, container.ExecAttachOptions{})
		select {
		case done <- result{response, err}:
		case <-ctx.Done():
			if err == nil {
				response.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.response, r.err
	case <-ctx.Done():
		return types.HijackedResponse{}, context.Cause(ctx)
	}
}

// explain adds the remedy to an error. The engine reports a failure to start
// as plain text, so some causes can only be told by their wording.
func (b *Backend) explain(err error) error {
	name, host, text := b.config.Container, b.config.Host, err.Error()
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("gave up waiting for container %q on the Docker engine at %s: %w", name, host, err)
	case client.IsErrConnectionFailed(err):
		return fmt.Errorf("cannot reach the Docker engine at %s: check that it runs and that this user may use it: %w", host, err)
	case cerrdefs.IsNotFound(err) && strings.Contains(strings.ToLower(text), "no such container"):
		return fmt.Errorf("container %q does not exist on the Docker engine at %s: start it, or pick one from `docker ps`", name, host)
	case strings.Contains(text, "unable to find user"), strings.Contains(text, "unable to find group"):
		return fmt.Errorf("container %q has no such user or group: set user to one that it has, or to a numeric UID:GID: %w", name, err)
	case strings.Contains(text, "executable file") && strings.Contains(text, "not found"):
		return fmt.Errorf("container %q has no sh on its PATH: use an image that has sh and cat: %w", name, err)
	}
	return fmt.Errorf("container %q on the Docker engine at %s: %w", name, host, err)
}

// Close drops the idle connections to the engine. Open streams go on.
func (b *Backend) Close() error {
	b.closed.Store(true)
	return b.client.Close()
}
