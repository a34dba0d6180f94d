package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"
)

// A workspace's volume and container carry the same labels.
const (
	labelFormat   = "sandgate.format"
	labelGateway  = "sandgate.gateway"
	labelTemplate = "sandgate.template"
	labelSandbox  = "sandgate.sandbox"
	// labelInstance tells one Create from another with the same name.
	labelInstance = "sandgate.instance"
	// labelCaller goes before each of the caller's labels.
	labelCaller = "sandgate.label."

	format = "1"
)

// A Workspace is one that the engine has.
type Workspace struct {
	Name string
	// Labels are those given to Create.
	Labels map[string]string
	// Container is an id, or "" if only the volume is left.
	Container string
	Running   bool
}

func (w *Workspaces) label(name string, callers map[string]string) map[string]string {
	labels := map[string]string{labelFormat: format, labelGateway: w.gateway, labelTemplate: w.template.Name, labelSandbox: name}
	for key, value := range callers {
		labels[labelCaller+key] = value
	}
	return labels
}

// owns checks the name too: an image committed from a workspace's container
// passes the labels on to whatever is run from it.
func (w *Workspaces) owns(object string, labels map[string]string) bool {
	return labels[labelGateway] == w.gateway && labels[labelTemplate] == w.template.Name &&
		strings.TrimPrefix(object, "/") == w.ContainerName(labels[labelSandbox])
}

func checkFormat(labels map[string]string) error {
	if labels[labelFormat] != format {
		return fmt.Errorf("sandbox %q has format %q, and this version reads %s: upgrade sandgate", labels[labelSandbox], labels[labelFormat], format)
	}
	return nil
}

// List returns this gateway's workspaces of this template, in order of name.
func (w *Workspaces) List(ctx context.Context) ([]Workspace, error) {
	ours := filters.NewArgs(filters.Arg("label", labelGateway+"="+w.gateway))
	volumes, err := w.client.VolumeList(ctx, volume.ListOptions{Filters: ours})
	if err != nil {
		return nil, w.explain("list the sandboxes", "", err)
	}
	containers, err := w.client.ContainerList(ctx, container.ListOptions{All: true, Filters: ours})
	if err != nil {
		return nil, w.explain("list the sandboxes", "", err)
	}
	found := map[string]Workspace{}
	for _, v := range volumes.Volumes {
		if !w.owns(v.Name, v.Labels) {
			continue
		}
		one := Workspace{Name: v.Labels[labelSandbox], Labels: map[string]string{}}
		for key, value := range v.Labels {
			if key, ok := strings.CutPrefix(key, labelCaller); ok {
				one.Labels[key] = value
			}
		}
		found[one.Name] = one
	}
	for _, c := range containers {
		one, ok := found[c.Labels[labelSandbox]]
		if ok && slices.ContainsFunc(c.Names, func(name string) bool { return w.owns(name, c.Labels) }) {
			one.Container, one.Running = c.ID, c.State == container.StateRunning
			found[one.Name] = one
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Workspace) int { return strings.Compare(a.Name, b.Name) }), nil
}

// findContainer returns nil if there is none, or if it is a stranger's.
func (w *Workspaces) findContainer(ctx context.Context, name string) (*container.InspectResponse, error) {
	if !validName.MatchString(name) {
		return nil, errNotFound
	}
	found, err := w.client.ContainerInspect(ctx, w.ContainerName(name))
	if err != nil || found.ContainerJSONBase == nil || found.State == nil || found.Config == nil || !w.owns(found.Name, found.Config.Labels) {
		return nil, unlessGone(err)
	}
	if err := checkFormat(found.Config.Labels); err != nil {
		return nil, err
	}
	return &found, nil
}

// findVolume returns the volume's labels. A stranger's is not found.
func (w *Workspaces) findVolume(ctx context.Context, name string) (map[string]string, error) {
	found, err := w.client.VolumeInspect(ctx, w.ContainerName(name))
	if unlessGone(err) != nil {
		return nil, err
	}
	if !w.owns(found.Name, found.Labels) {
		return nil, errNotFound
	}
	return found.Labels, checkFormat(found.Labels)
}
