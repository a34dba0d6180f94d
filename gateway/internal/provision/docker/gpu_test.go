package docker

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/rig"
)

func testMissingGPUs(t *testing.T, engine *rig.Docker, cause string) {
	b := newBench(t, engine, func(c *config.Template) { c.GPUs = 999 })
	err := b.Create(t.Context(), "a", "agent", nil)
	if _, noToolkit := exec.LookPath("nvidia-container-runtime-hook"); noToolkit == nil {
		cause = "" // The toolkit refuses so many in its own words.
	}
	wantError(t, err, cause)
	b.wantNothing()
}

// Few machines that run tests have a GPU, so a stand-in for the engine reads the request.
func TestGPUsAreRequested(t *testing.T) {
	asked := make(chan []container.DeviceRequest, 1)
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request container.CreateRequest
		if strings.HasSuffix(r.URL.Path, "/containers/create") && json.NewDecoder(r.Body).Decode(&request) == nil {
			asked <- request.HostConfig.DeviceRequests
			_ = json.NewEncoder(w).Encode(container.CreateResponse{ID: "id"})
		}
	}))
	defer engine.Close()
	t.Setenv("DOCKER_TLS", "")
	t.Setenv("DOCKER_TLS_VERIFY", "")
	for count, want := range map[int][]container.DeviceRequest{0: nil, 2: {{Count: 2, Capabilities: [][]string{{"gpu"}}}}} {
		p, err := New(config.Template{Host: "tcp://" + engine.Listener.Addr().String(), GPUs: count}, "id")
		must(t, err)
		_, err = p.createContainer(t.Context(), "a", nil)
		must(t, err)
		equal(t, <-asked, want)
	}
}
