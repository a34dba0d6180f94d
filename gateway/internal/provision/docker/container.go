package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/sandgate/sandgate/gateway/internal/provision"
)

// idleScript is the container's command, and needs nothing but sh. It prints
// its user and group ids and whether it owns the workspace, and then suspends itself.
// Reading stdin would not do, since Podman closes it when the gateway detaches. A first
// process cannot suspend itself, so without an init the script ends rather than spin.
// It ignores signals, so that an agent's `pkill sh` does not stop the container.
const idleScript = `trap '' HUP INT TERM
while read -r key id _; do case $key in Uid:) uid=$id ;; Gid:) gid=$id ;; esac; done </proc/self/status
if [ -O "$1" ] && [ -w "$1" ]; then own=true; else own=false; fi
echo "idle $uid $gid $own"
while [ $$ != 1 ]; do kill -STOP $$; done`

// cpuPeriod is in microseconds. CPUs are limited by a quota for each period,
// because the engine refuses a plain count that is above what the machine has.
const cpuPeriod = 100_000

// A containerUser is what idleScript reports.
type containerUser struct {
	uid, gid      int
	ownsWorkspace bool
}

// run creates and starts a container with the sandbox's volume. If it fails, it leaves no container.
func (p *Provisioner) run(ctx context.Context, name string, labels map[string]string, progress func(string)) error {
	if err := p.checkSharedVolumes(ctx); err != nil {
		return err
	}
	if err := p.checkGPUs(ctx); err != nil {
		return err
	}
	if err := p.checkHostName(ctx, p.hostName(name), p.template.Network); err != nil {
		return err
	}
	id, err := p.createContainer(ctx, name, labels)
	if cerrdefs.IsNotFound(err) && strings.Contains(strings.ToLower(err.Error()), "no such image") {
		if err = p.pull(ctx, progress); err == nil {
			id, err = p.createContainer(ctx, name, labels)
		}
	}
	if err != nil {
		return err
	}
	if err := p.startContainer(ctx, id); err != nil {
		ctx, cancel := uncancelable(ctx)
		defer cancel()
		return errors.Join(err, p.removeContainer(ctx, id))
	}
	return nil
}

// checkSharedVolumes keeps the engine from making an empty volume of a misspelt name.
func (p *Provisioner) checkSharedVolumes(ctx context.Context) error {
	for _, m := range p.template.Mounts {
		if m.Volume == "" {
			continue
		}
		switch found, err := p.client.VolumeInspect(ctx, m.Volume); {
		case cerrdefs.IsNotFound(err):
			return fmt.Errorf("there is no volume %q to mount: run `docker volume create %[1]s`", m.Volume)
		case err != nil:
			return err
		case found.Labels[labelSandbox] != "":
			return fmt.Errorf("volume %q is the workspace of sandbox %q, and cannot be shared", m.Volume, found.Labels[labelSandbox])
		}
	}
	return nil
}

func (p *Provisioner) createContainer(ctx context.Context, name string, labels map[string]string) (string, error) {
	ctx, cancel := uncancelable(ctx)
	defer cancel()
	t, withInit := p.template, true
	created, err := p.client.ContainerCreate(ctx, &container.Config{
		Image: t.Image, User: t.User, WorkingDir: t.WorkingDir, Labels: labels,
		Entrypoint: []string{"sh", "-c", idleScript, "sandgate-idle"}, Cmd: []string{t.WorkingDir},
		StopSignal:  "SIGKILL",
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}, &container.HostConfig{
		CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"}, Init: &withInit,
		NetworkMode: container.NetworkMode(t.Network), IpcMode: container.IPCModePrivate, ShmSize: t.ShmSize.Bytes(),
		LogConfig: container.LogConfig{Type: "none"},
		Mounts:    p.mounts(name),
		Resources: container.Resources{
			Memory: t.Memory.Bytes(), MemorySwap: t.Memory.Bytes(), PidsLimit: &t.Processes,
			CPUPeriod: cpuPeriod, CPUQuota: int64(t.CPUs * cpuPeriod), DeviceRequests: gpuRequests(t.GPUs),
		},
	}, p.networking(p.hostName(name)), nil, p.containerName(name))
	// Podman reports a name that is taken as an internal error.
	if cerrdefs.IsConflict(err) || err != nil && strings.Contains(err.Error(), "is already in use") {
		return "", fmt.Errorf("%w on the Docker engine, by container %s", provision.ErrExists, p.containerName(name))
	}
	return created.ID, err
}

func (p *Provisioner) mounts(name string) []mount.Mount {
	mounts := []mount.Mount{{Type: mount.TypeVolume, Source: p.containerName(name), Target: p.template.WorkingDir}}
	for _, m := range p.template.Mounts {
		shared := mount.Mount{Type: mount.TypeBind, Source: m.Directory, Target: m.Target, ReadOnly: !m.Writable}
		if m.Volume != "" {
			// The engine would fill an empty volume from the image, even a read-only one.
			shared.Type, shared.Source, shared.VolumeOptions = mount.TypeVolume, m.Volume, &mount.VolumeOptions{NoCopy: !m.Writable}
		}
		mounts = append(mounts, shared)
	}
	return mounts
}

// startContainer starts a container, and makes its user the owner of the workspace.
func (p *Provisioner) startContainer(ctx context.Context, id string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := uncancelable(ctx)
	defer cancel()
	user, err := p.startAndReadUser(ctx, id)
	if err != nil || user.ownsWorkspace {
		return err
	}
	return p.chownWorkspace(ctx, id, user)
}

// startAndReadUser starts a container and waits for idleScript's report. The engine
// reports a successful start even if the image has no sh, since only the init process has run by then.
func (p *Provisioner) startAndReadUser(ctx context.Context, id string) (user containerUser, err error) {
	attached, err := p.client.ContainerAttach(ctx, id, container.AttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		// Podman prepares the container when a client attaches, and only a start tells why that failed.
		return user, cmp.Or(p.client.ContainerStart(ctx, id, container.StartOptions{}), err)
	}
	defer attached.Close()
	if err := p.client.ContainerStart(ctx, id, container.StartOptions{}); err != nil {
		return user, err
	}
	_ = attached.Conn.SetReadDeadline(time.Now().Add(stepTimeout))
	var report firstLine
	var stderr bytes.Buffer
	_, _ = stdcopy.StdCopy(&report, &stderr, io.LimitReader(attached.Reader, 4096)) // a failure shows as a missing report
	if _, err := fmt.Sscanf(string(report), "idle %d %d %t", &user.uid, &user.gid, &user.ownsWorkspace); err != nil {
		return user, fmt.Errorf("sh does not run in image %s: use an image for this CPU that has sh and cat: it said %q",
			p.template.Image, strings.TrimSpace(stderr.String()+string(report)))
	}
	return user, nil
}

// A firstLine is a writer that ends a copy with io.EOF once it holds a whole line.
type firstLine []byte

func (l *firstLine) Write(p []byte) (int, error) {
	if *l = append(*l, p...); bytes.Contains(p, []byte("\n")) {
		return len(p), io.EOF
	}
	return len(p), nil
}

// chownWorkspace has the engine make user the owner of the volume's top
// directory, since nothing in the container has the capability.
func (p *Provisioner) chownWorkspace(ctx context.Context, id string, user containerUser) error {
	var archive bytes.Buffer
	entries := tar.NewWriter(&archive)
	// The engine skips an entry named ".", and takes "/" for the same directory.
	err := entries.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "/", Mode: 0o755, Uid: user.uid, Gid: user.gid, ModTime: time.Now()})
	if err = errors.Join(err, entries.Close()); err == nil {
		err = p.client.CopyToContainer(ctx, id, p.template.WorkingDir, &archive, container.CopyToContainerOptions{})
	}
	if err != nil {
		return fmt.Errorf("give %s to user %d: %w", p.template.WorkingDir, user.uid, err)
	}
	return nil
}

// removeContainer also removes the unnamed volumes that the image asked for.
func (p *Provisioner) removeContainer(ctx context.Context, id string) error {
	return ignoreNotFound(p.client.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true}))
}
