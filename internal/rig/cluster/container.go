package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/pkg/stdcopy"
	corev1 "k8s.io/api/core/v1"
)

var errPull = errors.New("failed to pull and unpack image")

// createContainer makes the engine's container for c.
func (w *worker) createContainer(ctx context.Context, c corev1.Container) error {
	config := &container.Config{Image: c.Image, WorkingDir: c.WorkingDir, Hostname: w.pod.Name[:min(len(w.pod.Name), 63)]}
	env := map[string]string{}
	for _, v := range c.Env {
		env[v.Name] = expand(v.Value, env)
		config.Env = append(config.Env, v.Name+"="+env[v.Name])
	}
	for _, word := range c.Command {
		config.Entrypoint = append(config.Entrypoint, expand(word, env))
	}
	for _, word := range c.Args {
		config.Cmd = append(config.Cmd, expand(word, env))
	}
	host := &container.HostConfig{NetworkMode: "none"}
	host.Memory, host.CPUQuota, host.CPUPeriod = c.Resources.Limits.Memory().Value(), c.Resources.Limits.Cpu().MilliValue()*100, 100_000
	secure(config, host, cmp.Or(w.pod.Spec.SecurityContext, &corev1.PodSecurityContext{}), cmp.Or(c.SecurityContext, &corev1.SecurityContext{}))
	for _, m := range c.VolumeMounts {
		source, err := w.mount(ctx, m)
		if err != nil {
			return fmt.Errorf("volume %s: %w", m.Name, err)
		}
		host.Mounts = append(host.Mounts, source)
	}
	_, err := w.node.docker.ContainerCreate(ctx, config, host, nil, nil, w.containerName(c.Name))
	if cerrdefs.IsNotFound(err) {
		return fmt.Errorf("%w %q: not found", errPull, c.Image)
	}
	return err
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $$ and $(NAME), as a kubelet does.
func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := env[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

func secure(config *container.Config, host *container.HostConfig, pod *corev1.PodSecurityContext, own *corev1.SecurityContext) {
	if user := cmp.Or(own.RunAsUser, pod.RunAsUser); user != nil {
		config.User = fmt.Sprintf("%d:%d", *user, *cmp.Or(own.RunAsGroup, pod.RunAsGroup, new(int64)))
	}
	if pod.FSGroup != nil {
		host.GroupAdd = []string{fmt.Sprint(*pod.FSGroup)}
	}
	if allow := own.AllowPrivilegeEscalation; allow != nil && !*allow {
		host.SecurityOpt = []string{"no-new-privileges"}
	}
	host.ReadonlyRootfs = own.ReadOnlyRootFilesystem != nil && *own.ReadOnlyRootFilesystem
	for _, name := range cmp.Or(own.Capabilities, &corev1.Capabilities{}).Drop {
		host.CapDrop = append(host.CapDrop, string(name))
	}
}

// mount prepares a claim or an emptyDir. Any other kind of volume is an empty directory too.
func (w *worker) mount(ctx context.Context, m corev1.VolumeMount) (mount.Mount, error) {
	dir, mode := filepath.Join(w.dir, m.Name), os.FileMode(0o777)
	for _, v := range w.pod.Spec.Volumes {
		switch {
		case v.Name != m.Name:
		case v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumMemory && v.EmptyDir.SizeLimit != nil:
			return mount.Mount{Type: mount.TypeTmpfs, Target: m.MountPath, TmpfsOptions: &mount.TmpfsOptions{SizeBytes: v.EmptyDir.SizeLimit.Value()}}, nil
		case v.PersistentVolumeClaim != nil:
			claim, err := w.api.Claims().Get(ctx, v.PersistentVolumeClaim.ClaimName)
			if err != nil {
				return mount.Mount{}, err
			}
			// Like a new disk, it belongs to root.
			dir, mode = w.node.plane.volumeDir(volumeName(claim)), 0o755
			m.ReadOnly = m.ReadOnly || v.PersistentVolumeClaim.ReadOnly
		}
	}
	source := filepath.Join(dir, m.SubPath)
	for _, path := range []string{dir, source} {
		if _, err := os.Stat(path); err == nil {
			continue
		}
		group := 0
		if security := w.pod.Spec.SecurityContext; security != nil && security.FSGroup != nil {
			group, mode = int(*security.FSGroup), mode|os.ModeSetgid|0o070
		}
		if err := errors.Join(os.MkdirAll(path, 0o700), os.Chown(path, 0, group), os.Chmod(path, mode)); err != nil {
			return mount.Mount{}, err
		}
	}
	return mount.Mount{Type: mount.TypeBind, Source: source, Target: m.MountPath, ReadOnly: m.ReadOnly}, nil
}

// logs returns the end of what a container has written, as far as it can be had.
func (w *worker) logs(ctx context.Context, name string) string {
	var text strings.Builder
	if stream, err := w.node.docker.ContainerLogs(ctx, name, container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "20"}); err == nil {
		defer stream.Close()
		_, _ = stdcopy.StdCopy(&text, &text, stream)
	}
	return text.String()
}
