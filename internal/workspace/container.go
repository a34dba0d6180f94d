package workspace

import (
	"archive/tar"
	"bytes"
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
)

// idleScript is the container's command, and needs nothing but sh. It reports
// who it is and whether the workspace is its own, and then waits
// on an input that stays open. It outlasts an agent's stray `pkill sh`.
const idleScript = `trap '' HUP INT TERM
while read -r key id _; do case $key in Uid:) uid=$id ;; Gid:) gid=$id ;; esac; done </proc/self/status
if [ -O "$1" ] && [ -w "$1" ]; then own=true; else own=false; fi
echo "idle $uid $gid $own"
while read -r _; do :; done`

// cpuPeriod is in microseconds. A quota, unlike a count of CPUs, may exceed what the machine has.
const cpuPeriod = 100_000

// An idler is what idleScript reports.
type idler struct {
	uid, gid      int
	ownsWorkspace bool
}

// run makes and starts a container over the workspace's volume, or leaves none.
func (w *Workspaces) run(ctx context.Context, name string, labels map[string]string, progress func(string)) (string, error) {
	if err := w.checkSharedVolumes(ctx); err != nil {
		return "", err
	}
	id, err := w.createContainer(ctx, name, labels)
	if cerrdefs.IsNotFound(err) && strings.Contains(strings.ToLower(err.Error()), "no such image") {
		if err = w.pull(ctx, progress); err == nil {
			id, err = w.createContainer(ctx, name, labels)
		}
	}
	if err != nil {
		return "", err
	}
	if err := w.boot(ctx, id); err != nil {
		ctx, cancel := seeThrough(ctx)
		defer cancel()
		return "", errors.Join(err, w.removeContainer(ctx, id))
	}
	return id, nil
}

// checkSharedVolumes keeps the engine from making an empty volume of a misspelt name.
func (w *Workspaces) checkSharedVolumes(ctx context.Context) error {
	for _, m := range w.template.Mounts {
		if m.Volume == "" {
			continue
		}
		switch found, err := w.client.VolumeInspect(ctx, m.Volume); {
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

func (w *Workspaces) createContainer(ctx context.Context, name string, labels map[string]string) (string, error) {
	ctx, cancel := seeThrough(ctx)
	defer cancel()
	t, withInit := w.template, true
	made, err := w.client.ContainerCreate(ctx, &container.Config{
		Image: t.Image, User: t.User, WorkingDir: t.WorkingDir, Labels: labels,
		Entrypoint: []string{"sh", "-c", idleScript, "sandgate-idle"}, Cmd: []string{t.WorkingDir},
		OpenStdin: true, StopSignal: "SIGKILL",
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}, &container.HostConfig{
		CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"}, Init: &withInit,
		NetworkMode: container.NetworkMode(t.Network), IpcMode: container.IPCModePrivate,
		LogConfig: container.LogConfig{Type: "none"},
		Mounts:    w.mounts(name),
		Resources: container.Resources{
			Memory: t.Memory.Bytes(), MemorySwap: t.Memory.Bytes(), PidsLimit: &t.Processes,
			CPUPeriod: cpuPeriod, CPUQuota: int64(t.CPUs * cpuPeriod),
		},
	}, nil, nil, w.ContainerName(name))
	if cerrdefs.IsConflict(err) {
		return "", fmt.Errorf("%w, by container %s", ErrExists, w.ContainerName(name))
	}
	return made.ID, err
}

func (w *Workspaces) mounts(name string) []mount.Mount {
	mounts := []mount.Mount{{Type: mount.TypeVolume, Source: w.ContainerName(name), Target: w.template.WorkingDir}}
	for _, m := range w.template.Mounts {
		shared := mount.Mount{Type: mount.TypeBind, Source: m.Directory, Target: m.Target, ReadOnly: !m.Writable}
		if m.Volume != "" {
			// The engine would fill an empty volume from the image, even a read-only one.
			shared.Type, shared.Source, shared.VolumeOptions = mount.TypeVolume, m.Volume, &mount.VolumeOptions{NoCopy: !m.Writable}
		}
		mounts = append(mounts, shared)
	}
	return mounts
}

// boot starts a container, and sees that its user can write to the workspace.
func (w *Workspaces) boot(ctx context.Context, id string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := seeThrough(ctx)
	defer cancel()
	user, err := w.startIdler(ctx, id)
	if err != nil || user.ownsWorkspace {
		return err
	}
	return w.giveWorkspace(ctx, id, user)
}

// startIdler starts a container and waits for idleScript's report. The start alone
// proves little: it is the init that finds out that the image has no sh.
func (w *Workspaces) startIdler(ctx context.Context, id string) (user idler, err error) {
	attached, err := w.client.ContainerAttach(ctx, id, container.AttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return user, err
	}
	defer attached.Close()
	if err := w.client.ContainerStart(ctx, id, container.StartOptions{}); err != nil {
		return user, err
	}
	_ = attached.Conn.SetReadDeadline(time.Now().Add(patience))
	var report firstLine
	var complaints bytes.Buffer
	_, _ = stdcopy.StdCopy(&report, &complaints, io.LimitReader(attached.Reader, 4096)) // the report shows how it went
	if _, err := fmt.Sscanf(string(report), "idle %d %d %t", &user.uid, &user.gid, &user.ownsWorkspace); err != nil {
		return user, fmt.Errorf("sh does not run in image %s: use an image for this CPU that has sh and cat: it said %q",
			w.template.Image, strings.TrimSpace(complaints.String()+string(report)))
	}
	return user, nil
}

// A firstLine takes writes until it holds a whole line.
type firstLine []byte

func (l *firstLine) Write(p []byte) (int, error) {
	if *l = append(*l, p...); bytes.Contains(p, []byte("\n")) {
		return len(p), io.EOF
	}
	return len(p), nil
}

// giveWorkspace has the engine make user the owner of the volume's top
// directory, since nothing in the container has the capability.
func (w *Workspaces) giveWorkspace(ctx context.Context, id string, user idler) error {
	var archive bytes.Buffer
	entries := tar.NewWriter(&archive)
	// The engine skips an entry named ".", and takes "/" for the same directory.
	err := entries.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "/", Mode: 0o755, Uid: user.uid, Gid: user.gid, ModTime: time.Now()})
	if err = errors.Join(err, entries.Close()); err == nil {
		err = w.client.CopyToContainer(ctx, id, w.template.WorkingDir, &archive, container.CopyToContainerOptions{})
	}
	if err != nil {
		return fmt.Errorf("give %s to user %d: %w", w.template.WorkingDir, user.uid, err)
	}
	return nil
}

// removeContainer also removes the unnamed volumes that the image asked for.
func (w *Workspaces) removeContainer(ctx context.Context, id string) error {
	return unlessGone(w.client.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true}))
}
