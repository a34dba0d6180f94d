package gateway

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/backends/docker"
	"github.com/sandgate/sandgate/backends/local"
	"github.com/sandgate/sandgate/backends/ssh"
	"github.com/sandgate/sandgate/internal/config"
)

// enginePatience bounds a question to a Docker engine.
const enginePatience = 20 * time.Second

// A backend is a way into a sandbox, with the little that differs between the kinds.
type backend struct {
	backends.Backend
	kind string
	// place tells a model where its commands run.
	place string
	// login is set where commands get the environment of the user's login profile.
	login bool
	// container is nil but for Docker.
	container *docker.Backend
	// seen is what the engine last said of container.
	seen *atomic.Pointer[docker.Container]
}

// noBackend stands in where a sandbox's settings cannot be used.
type noBackend struct{ cause error }

func (b noBackend) Open(context.Context, io.Writer) (backends.Stream, error) { return nil, b.cause }
func (noBackend) Close() error                                               { return nil }

func (g *Gateway) openBackend(settings config.Sandbox, private []string) (backend, error) {
	switch {
	case settings.Docker != nil:
		d := settings.Docker
		b, err := docker.New(docker.Config{Host: d.Host, Container: d.Container, User: d.User})
		return backend{Backend: b, kind: "docker", place: "a Docker container", login: true, container: b, seen: new(atomic.Pointer[docker.Container])}, err
	case settings.SSH != nil:
		s := settings.SSH
		b, err := ssh.New(ssh.Config{
			Host: s.Host, Port: s.Port, IdentityFile: s.IdentityFile, KnownHostsFile: s.KnownHostsFile, ConfigFile: s.ConfigFile,
			AllowUnknownHosts: s.AllowUnknownHosts, Options: s.SSHOptions, AllowUnsafeOptions: s.AllowUnsafeSSHOptions,
		})
		return backend{Backend: b, kind: "ssh", place: "a remote host", login: true}, err
	case settings.Local.Unconfined:
		return backend{Backend: local.New(), kind: "local", place: "the user's own machine"}, nil
	default:
		online := settings.Local.Network == config.HostNetwork
		b, err := local.NewIsolated(local.Isolation{
			ID: g.runnerID(settings.Name), Workspace: settings.WorkingDir, Writable: settings.Writable,
			Readable: settings.Local.Readable, Hidden: private, HostNetwork: online,
		})
		place := "an isolated part of the user's own machine"
		if !online {
			place += " with no network"
		}
		return backend{Backend: b, kind: "local", place: place}, err
	}
}

// shows reports whether an isolated local sandbox may be able to read a file of the gateway's machine.
func (b backend) shows(path string) bool {
	here, isLocal := b.Backend.(*local.Backend)
	return isLocal && here.MayShow(path)
}

// workingDir returns the directory that the sandbox itself prefers, if it has one.
func (b backend) workingDir(ctx context.Context) (string, error) {
	if b.container == nil {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, enginePatience)
	defer cancel()
	container, err := b.inspect(ctx)
	return container.WorkingDir, err
}

func (b backend) inspect(ctx context.Context) (docker.Container, error) {
	container, err := b.container.Inspect(ctx)
	if err == nil {
		b.seen.Store(&container)
	}
	return container, err
}
