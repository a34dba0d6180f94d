package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/backends/docker"
	"github.com/sandgate/sandgate/backends/kubernetes"
	"github.com/sandgate/sandgate/backends/local"
	"github.com/sandgate/sandgate/backends/ssh"
	"github.com/sandgate/sandgate/internal/config"
)

// inspectTimeout bounds a question to a Docker engine or a cluster.
const inspectTimeout = 20 * time.Second

// A backend is a way into a sandbox, with the little that differs between the kinds.
type backend struct {
	// Backend is nil if the sandbox is unusable.
	backends.Backend
	kind string
	// description tells a model where its commands run.
	description string
	// container is what a Docker engine last said about the container.
	container atomic.Pointer[docker.Container]
}

func openBackend(spec *Spec, runnerID string) (*backend, error) {
	switch {
	case spec.Unusable != nil:
		return &backend{kind: "unknown", description: "out of use"}, nil
	case spec.Docker != nil:
		d := spec.Docker
		b, err := docker.New(docker.Config{Host: d.Host, Container: d.Container, User: d.User})
		return &backend{Backend: b, kind: "docker", description: "a Docker container"}, err
	case spec.Kubernetes != nil:
		k := spec.Kubernetes
		b, err := kubernetes.New(kubernetes.Config{Kubeconfig: k.Kubeconfig, Context: k.Context, Namespace: k.Namespace, Pod: k.Pod, Container: k.Container})
		return &backend{Backend: b, kind: "kubernetes", description: "a Kubernetes Pod"}, err
	case spec.SSH != nil:
		s := spec.SSH
		b, err := ssh.New(ssh.Config{
			Host: s.Host, Port: s.Port, IdentityFile: s.IdentityFile, KnownHostsFile: s.KnownHostsFile, ConfigFile: s.ConfigFile,
			AllowUnknownHosts: s.AllowUnknownHosts, Options: s.SSHOptions, AllowUnsafeOptions: s.AllowUnsafeSSHOptions,
		})
		return &backend{Backend: b, kind: "ssh", description: "a remote host"}, err
	case spec.Local.Unconfined:
		return &backend{Backend: local.New(), kind: "local", description: "the user's own machine"}, nil
	}
	online := spec.Local.Network == config.HostNetwork
	b, err := local.NewIsolated(local.Isolation{
		ID: runnerID, Workspace: spec.WorkingDir, Writable: spec.Writable, Path: spec.Path,
		Readable: spec.Local.Readable, Hidden: slices.Concat(spec.Config.Private, spec.Credentials), HostNetwork: online,
		Program: spec.Config.Program, KeepHome: spec.Config.Run,
	})
	description := "an isolated part of the user's own machine"
	if !online {
		description += " with no network"
	}
	return &backend{Backend: b, kind: "local", description: description}, err
}

func (b *backend) Close() error {
	if b.Backend == nil {
		return nil
	}
	return b.Backend.Close()
}

// inspect asks the engine about a Docker sandbox's container. For any other it returns the zero value.
func (b *backend) inspect(ctx context.Context) (docker.Container, error) {
	engine, isDocker := b.Backend.(*docker.Backend)
	if !isDocker {
		return docker.Container{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	container, err := engine.Inspect(ctx)
	if err == nil {
		b.container.Store(&container)
	}
	return container, err
}

// workingDir returns the configured directory, or else the container's own.
func (b *backend) workingDir(ctx context.Context, configured string) (string, error) {
	if pod, isPod := b.Backend.(*kubernetes.Backend); isPod && configured == "" {
		ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
		defer cancel()
		return pod.WorkingDir(ctx)
	}
	container, err := b.inspect(ctx)
	return cmp.Or(configured, container.WorkingDir), err
}

// Place tells a model where its commands run, such as "a Docker container".
func (spec *Spec) Place() string { return spec.backend.description }

// MayRead reports whether an isolated local sandbox may be able to read a file of the gateway's machine.
func (spec *Spec) MayRead(path string) bool {
	here, isLocal := spec.backend.Backend.(*local.Backend)
	return isLocal && here.MayShow(path)
}

// runnerID names the runner's private directory. It differs between gateways
// that share a host, so that neither deletes the other's files.
func (s *Sandbox) runnerID(spec *Spec) string {
	host, _ := os.Hostname()
	if spec.Config.Run { // A project's home must outlast a laptop's change of name.
		if id, err := s.services.Dir.ID(); err == nil {
			host = id
		}
	}
	sum := sha256.Sum256([]byte(host + "\x00" + s.services.Dir.Path("") + "\x00" + s.Name))
	return hex.EncodeToString(sum[:6])
}
