package docker

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/volume"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/config"
)

// Few kernels that run tests have XFS quotas, so a stand-in plays an engine that does.
func TestEngineWithQuotas(t *testing.T) {
	testQuota(t, "Engine", map[string]string{"size": "4194304"})
	testQuota(t, "Podman Engine", map[string]string{"o": "size=4194304"})
}

func testQuota(t *testing.T, component string, wantOptions map[string]string) {
	asked := make(chan volume.CreateOptions, 1)
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var v volume.CreateOptions
		switch {
		case strings.HasSuffix(r.URL.Path, "/version"):
			_ = json.NewEncoder(w).Encode(types.Version{Components: []types.ComponentVersion{{Name: component}}})
		case strings.HasSuffix(r.URL.Path, "/volumes/create"):
			_ = json.NewDecoder(r.Body).Decode(&v)
			equal(t, v.DriverOpts, wantOptions)
			asked <- v
			_ = json.NewEncoder(w).Encode(volume.Volume{Name: v.Name, Labels: v.Labels})
		case strings.HasSuffix(r.URL.Path, "/system/df"):
			_ = json.NewEncoder(w).Encode(types.DiskUsage{Volumes: []*volume.Volume{{Name: "sandgate-id-a", UsageData: &volume.UsageData{Size: 5}}}})
		case strings.HasSuffix(r.URL.Path, "/volumes"):
			v = <-asked
			_ = json.NewEncoder(w).Encode(volume.ListResponse{Volumes: []*volume.Volume{{Name: v.Name, Labels: v.Labels, Options: v.DriverOpts}}})
		}
	}))
	defer engine.Close()
	t.Setenv("DOCKER_TLS", "")
	t.Setenv("DOCKER_TLS_VERIFY", "")
	w, err := New(config.Template{Host: "tcp://" + engine.Listener.Addr().String(), SizeLimit: "4m"}, "id")
	must(t, err)
	must(t, w.createVolume(t.Context(), "a", w.newLabels("a", "agent")))
	usage, err := w.Sizes(t.Context())
	must(t, err)
	equal(t, usage, map[string]provision.Size{"a": {Bytes: 5, Limit: 4 << 20, Enforced: true}})
}
