package docker

import (
	"context"
	"fmt"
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
	all := map[string]provision.Size{}
	for _, v := range disk.Volumes {
		// The size is -1 if the walk failed.
		if !p.owns(v.Name, v.Labels) || v.UsageData == nil || v.UsageData.Size < 0 {
			continue
		}
		size := provision.Size{Bytes: v.UsageData.Size, Limit: p.template.SizeLimit.Bytes()}
		if quota, err := strconv.ParseInt(v.Options[quotaOption], 10, 64); err == nil {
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
	if limit := p.template.SizeLimit.Bytes(); limit > 0 {
		options.DriverOpts = map[string]string{quotaOption: strconv.FormatInt(limit, 10)}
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

func lacksQuotas(err error) bool {
	return strings.Contains(err.Error(), "quota") || strings.Contains(err.Error(), "invalid option")
}
