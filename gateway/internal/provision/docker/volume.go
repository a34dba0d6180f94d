package docker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/volume"

	"github.com/sandgate/sandgate/gateway/internal/provision"
)

// quotaOption is the local volume driver's option for a size limit. It needs XFS with project quotas.
const quotaOption = "size"

// Sizes measures the volumes. The engine walks all that it has to answer, so ask seldom.
func (p *Provisioner) Sizes(ctx context.Context) (map[string]provision.Size, error) {
	disk, err := p.client.DiskUsage(ctx, types.DiskUsageOptions{Types: []types.DiskUsageObject{types.VolumeObject}})
	if err != nil {
		return nil, p.wrapError("measure the sandboxes", "", err)
	}
	used := map[string]int64{}
	for _, v := range disk.Volumes {
		// The size is -1 if the walk failed.
		if v.UsageData != nil && v.UsageData.Size >= 0 {
			used[v.Name] = v.UsageData.Size
		}
	}
	// Podman leaves labels and options out of its report of disk usage.
	listed, err := p.client.VolumeList(ctx, volume.ListOptions{Filters: p.gatewayFilter()})
	if err != nil {
		return nil, p.wrapError("measure the sandboxes", "", err)
	}
	all := map[string]provision.Size{}
	for _, v := range listed.Volumes {
		bytes, measured := used[v.Name]
		if !measured || !p.owns(v.Name, v.Labels) {
			continue
		}
		size := provision.Size{Bytes: bytes, Limit: p.template.SizeLimit.Bytes()}
		option := cmp.Or(v.Options[quotaOption], strings.TrimPrefix(v.Options["o"], quotaOption+"="))
		if quota, err := strconv.ParseInt(option, 10, 64); err == nil {
			size.Limit, size.Enforced = quota, true
		}
		size.Over = size.Limit > 0 && size.Bytes > size.Limit
		all[v.Labels[labelSandbox]] = size
	}
	return all, nil
}

func (p *Provisioner) createVolume(ctx context.Context, name string, labels map[string]string) error {
	ctx, cancel := uncancelable(ctx)
	defer cancel()
	options := volume.CreateOptions{Name: p.containerName(name), Driver: "local", Labels: labels}
	var err error
	if options.DriverOpts, err = p.quotaOptions(ctx); err != nil {
		return err
	}
	created, err := p.client.VolumeCreate(ctx, options)
	if err != nil && options.DriverOpts != nil && lacksQuotas(err) {
		options.DriverOpts = nil
		created, err = p.client.VolumeCreate(ctx, options)
	}
	// If the name is in use, the engine returns the existing volume and no error.
	if err == nil && created.Labels[labelInstance] != labels[labelInstance] {
		return fmt.Errorf("%w on the Docker engine, by volume %s", provision.ErrExists, options.Name)
	}
	return err
}

// quotaOptions returns the volume's options for the template's size limit, or nil if it has none.
func (p *Provisioner) quotaOptions(ctx context.Context) (map[string]string, error) {
	limit := p.template.SizeLimit.Bytes()
	if limit <= 0 {
		return nil, nil
	}
	podman, err := p.isPodman(ctx)
	if err != nil {
		return nil, err
	}
	// Podman accepts Docker's spelling, and then cannot mount the volume.
	if podman {
		return map[string]string{"o": fmt.Sprintf("%s=%d", quotaOption, limit)}, nil
	}
	return map[string]string{quotaOption: strconv.FormatInt(limit, 10)}, nil
}

func (p *Provisioner) isPodman(ctx context.Context) (bool, error) {
	version, err := p.client.ServerVersion(ctx)
	return slices.ContainsFunc(version.Components, func(c types.ComponentVersion) bool { return c.Name == "Podman Engine" }), err
}

func lacksQuotas(err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, "quota") || strings.Contains(text, "invalid option")
}
