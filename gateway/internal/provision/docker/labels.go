package docker

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/valid"
)

// A sandbox's volume and container carry the same labels.
const (
	labelFormat   = "sandgate.format"
	labelGateway  = "sandgate.gateway"
	labelTemplate = "sandgate.template"
	labelSandbox  = "sandgate.sandbox"
	// labelInstance tells one Create from another with the same name.
	labelInstance = "sandgate.instance"
	labelOwner    = "sandgate.label.owner"

	format = "1"
)

func (p *Provisioner) newLabels(name, owner string) map[string]string {
	return map[string]string{
		labelFormat: format, labelGateway: p.gatewayID, labelTemplate: p.template.Name,
		labelSandbox: name, labelOwner: owner, labelInstance: rand.Text(),
	}
}

// owns reports whether p created the container or volume named object. Labels alone do not
// tell: an image committed from a sandbox passes them on to every container that is run from it.
func (p *Provisioner) owns(object string, labels map[string]string) bool {
	return labels[labelGateway] == p.gatewayID && labels[labelTemplate] == p.template.Name &&
		strings.TrimPrefix(object, "/") == p.containerName(labels[labelSandbox])
}

func checkFormat(labels map[string]string) error {
	if labels[labelFormat] != format {
		return fmt.Errorf("sandbox %q has format %q, and this version reads %s: upgrade sandgate", labels[labelSandbox], labels[labelFormat], format)
	}
	return nil
}

// gatewayFilter selects what any template of this gateway has created.
func (p *Provisioner) gatewayFilter() filters.Args {
	return filters.NewArgs(filters.Arg("label", labelGateway+"="+p.gatewayID))
}

// List returns a sandbox for each of p's volumes, even if its container is gone.
func (p *Provisioner) List(ctx context.Context) ([]provision.Instance, error) {
	ours := p.gatewayFilter()
	volumes, err := p.client.VolumeList(ctx, volume.ListOptions{Filters: ours})
	if err != nil {
		return nil, p.wrapError("list the sandboxes", "", err)
	}
	containers, err := p.client.ContainerList(ctx, container.ListOptions{All: true, Filters: ours})
	if err != nil {
		return nil, p.wrapError("list the sandboxes", "", err)
	}
	running := map[string]bool{}
	for _, c := range containers {
		if slices.ContainsFunc(c.Names, func(name string) bool { return p.owns(name, c.Labels) }) {
			running[c.Labels[labelSandbox]] = c.State == container.StateRunning
		}
	}
	var found []provision.Instance
	for _, v := range volumes.Volumes {
		if name := v.Labels[labelSandbox]; p.owns(v.Name, v.Labels) {
			found = append(found, provision.Instance{Name: name, Owner: v.Labels[labelOwner], Running: running[name]})
		}
	}
	slices.SortFunc(found, func(a, b provision.Instance) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// findContainer returns nil if there is none, or if p did not create it.
func (p *Provisioner) findContainer(ctx context.Context, name string) (*container.InspectResponse, error) {
	if !valid.Name(name) {
		return nil, errNotFound
	}
	found, err := p.client.ContainerInspect(ctx, p.containerName(name))
	if err != nil || found.ContainerJSONBase == nil || found.State == nil || found.Config == nil || !p.owns(found.Name, found.Config.Labels) {
		return nil, ignoreNotFound(err)
	}
	if err := checkFormat(found.Config.Labels); err != nil {
		return nil, err
	}
	return &found, nil
}

// findVolume returns the volume's labels. One that p did not create gives errNotFound.
func (p *Provisioner) findVolume(ctx context.Context, name string) (map[string]string, error) {
	found, err := p.client.VolumeInspect(ctx, p.containerName(name))
	if ignoreNotFound(err) != nil {
		return nil, err
	}
	if !p.owns(found.Name, found.Labels) {
		return nil, errNotFound
	}
	return found.Labels, checkFormat(found.Labels)
}
