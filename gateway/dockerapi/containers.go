package dockerapi

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

// A sandbox is always shown as running, since the next command tries to reach
// one that is down, and says why if it cannot.

func (s *Server) listContainers(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	wanted, err := filters.FromJSON(r.URL.Query().Get("filters"))
	if err != nil {
		return fault.New(fault.BadInput, "filters is not a JSON object of lists: %v", err)
	}
	for _, key := range wanted.Keys() {
		if !slices.Contains([]string{"id", "label", "name", "status"}, key) {
			return fault.New(fault.BadInput, "there is no filter %.40q here: use id, label, name or status", key)
		}
	}
	list := []container.Summary{}
	for _, c := range caller.Containers(r.Context()) {
		if matches(wanted, c) {
			list = append(list, container.Summary{
				ID: c.ID, Names: []string{"/" + c.Name}, Image: imageName(c), ImageID: imageID(c), Command: "sandgate", Created: s.started.Unix(),
				State: container.StateRunning, Status: "Up (" + c.State + ", " + c.Lock.State + ")", Labels: labels(c),
				Ports: []container.Port{}, Mounts: []container.MountPoint{},
				NetworkSettings: &container.NetworkSettingsSummary{Networks: map[string]*network.EndpointSettings{}},
			})
		}
	}
	if limit, _ := strconv.Atoi(r.URL.Query().Get("limit")); limit > 0 {
		list = list[:min(limit, len(list))]
	}
	return web.WriteJSON(w, http.StatusOK, list)
}

func matches(wanted filters.Args, c gateway.Container) bool {
	named := func(name string) bool {
		return name != "" && (wanted.Match("name", name) || wanted.Match("name", "/"+name))
	}
	startsID := func(start string) bool { return strings.HasPrefix(c.ID, start) || strings.HasPrefix(c.RealID, start) }
	return (named(c.Name) || named(c.RealName)) &&
		(!wanted.Contains("id") || slices.ContainsFunc(wanted.Get("id"), startsID)) &&
		wanted.ExactMatch("status", container.StateRunning) && wanted.MatchKVList("label", labels(c))
}

// inspectContainer leaves out the environment and the mounts, which are the operator's business.
func (s *Server) inspectContainer(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	access, err := caller.Container(r.Context(), r.PathValue("ref"))
	if err != nil {
		return err
	}
	c, started := access.Container(), s.started.UTC().Format(time.RFC3339Nano)
	return web.WriteJSON(w, http.StatusOK, container.InspectResponse{
		ContainerJSONBase: &container.ContainerJSONBase{
			ID: c.ID, Name: "/" + c.Name, Created: started, Image: imageID(c), Platform: "linux", Args: []string{},
			State: &container.State{
				Status: container.StateRunning, Running: true, Error: c.Error,
				StartedAt: started, FinishedAt: time.Time{}.Format(time.RFC3339),
			},
			HostConfig: &container.HostConfig{},
		},
		Config:          &container.Config{User: c.User, WorkingDir: c.WorkingDir, Image: imageName(c), Labels: labels(c), Env: []string{}},
		Mounts:          []container.MountPoint{},
		NetworkSettings: &container.NetworkSettings{Networks: map[string]*network.EndpointSettings{}},
	})
}

func labels(c gateway.Container) map[string]string {
	return map[string]string{"sandgate.sandbox": c.Name, "sandgate.backend": c.Backend, "sandgate.lock": c.Lock.State}
}
