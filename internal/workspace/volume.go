package workspace

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/volume"
)

// quotaOption is the local volume driver's, which needs XFS with project quotas.
const quotaOption = "size"

// Usage is how much a workspace's volume holds.
type Usage struct {
	Bytes int64
	// Limit is 0 if there is none.
	Limit int64
	// Enforced means that the engine fails a write past the limit.
	Enforced bool
}

// Over reports whether the workspace holds more than its limit.
func (u Usage) Over() bool { return u.Limit > 0 && u.Bytes > u.Limit }

// Usage measures every workspace, running or not, and gives them by name. The
// engine walks all of its volumes to answer, so ask seldom.
func (w *Workspaces) Usage(ctx context.Context) (map[string]Usage, error) {
	disk, err := w.client.DiskUsage(ctx, types.DiskUsageOptions{Types: []types.DiskUsageObject{types.VolumeObject}})
	if err != nil {
		return nil, w.explain("measure the sandboxes", "", err)
	}
	all := map[string]Usage{}
	for _, v := range disk.Volumes {
		// The size is -1 if the walk failed.
		if !w.owns(v.Name, v.Labels) || v.UsageData == nil || v.UsageData.Size < 0 {
			continue
		}
		usage := Usage{Bytes: v.UsageData.Size, Limit: w.template.SizeLimit.Bytes()}
		if quota, err := strconv.ParseInt(v.Options[quotaOption], 10, 64); err == nil {
			usage.Limit, usage.Enforced = quota, true
		}
		all[v.Labels[labelSandbox]] = usage
	}
	return all, nil
}

func (w *Workspaces) createVolume(ctx context.Context, name string, labels map[string]string) error {
	ctx, cancel := seeThrough(ctx)
	defer cancel()
	options := volume.CreateOptions{Name: w.ContainerName(name), Driver: "local", Labels: labels}
	if limit := w.template.SizeLimit.Bytes(); limit > 0 {
		options.DriverOpts = map[string]string{quotaOption: strconv.FormatInt(limit, 10)}
	}
	made, err := w.client.VolumeCreate(ctx, options)
	if err != nil && options.DriverOpts != nil && lacksQuotas(err) {
		options.DriverOpts = nil
		made, err = w.client.VolumeCreate(ctx, options)
	}
	// Asked for a volume that it has, the engine returns that one.
	if err == nil && made.Labels[labelInstance] != labels[labelInstance] {
		return fmt.Errorf("%w, by volume %s", ErrExists, options.Name)
	}
	return err
}

func lacksQuotas(err error) bool {
	return strings.Contains(err.Error(), "quota") || strings.Contains(err.Error(), "invalid option")
}
