package e2e

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/rig"
	server "github.com/sandgate/sandgate/internal/serve"
)

// A clocked is a gateway in this process, whose clock moves only when it is told to.
type clocked struct {
	*gateway
	clock *clockwork.FakeClock
	end   func()
}

// serveClocked changes the environment, so its test cannot be parallel.
func serveClocked(t *testing.T, c setup) *clocked {
	t.Helper()
	env, err := shared.env()
	noError(t, err)
	for _, entry := range append([]string{"XDG_CACHE_HOME="}, env...) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	g := &clocked{gateway: newGateway(t), clock: clockwork.NewFakeClock()}
	g.config = writeFile(t, filepath.Join(g.dir, "sandgate.yaml"), c.yaml())
	g.begin(t)
	return g
}

func (g *clocked) begin(t *testing.T) {
	t.Helper()
	cfg, err := config.Load(g.config)
	noError(t, err)
	log, err := os.OpenFile(filepath.Join(g.dir, "stderr"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	noError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		defer log.Close()
		ended <- server.Run(ctx, cfg, server.Options{Log: slog.New(slog.NewTextHandler(log, nil)), Settings: io.Discard, Clock: g.clock})
	}()
	g.end = sync.OnceFunc(func() {
		cancel()
		noError(t, <-ended)
	})
	t.Cleanup(g.end)
	var saved struct{ URL string }
	eventually(t, "the gateway listens", func() bool { return json.Unmarshal([]byte(g.read("state/address.json")), &saved) == nil })
	g.url = saved.URL
}

func (g *clocked) awaitListing(t *testing.T, want string) {
	t.Helper()
	eventually(t, "the listing is "+want, func() bool { return g.listed(t, "agent") == want })
}

func TestIdleSandboxesStopWakeAndExpire(t *testing.T) {
	const day = 24 * time.Hour
	g := serveClocked(t, onDemand(t, rig.Busybox))
	idle := g.createSmall(t, "a-idle")
	idle.put(t, "work", "kept")
	withJob, uploading := g.createSmall(t, "b-job"), g.createSmall(t, "c-upload")
	var job struct{ Job string }
	noError(t, json.Unmarshal(withJob.call(t, "sandbox_bash", input{"command": "sleep 600", "background": true}).ok(t).body, &job))
	g.clock.Advance(time.Second)
	body, feed := io.Pipe()
	defer feed.Close()
	uploaded := make(chan reply, 1)
	request := g.newRequest(t, "agent", "PUT", uploading.route("files?path=/workspace/new/file"), body)
	go func() { uploaded <- send(request) }()
	_, err := feed.Write(make([]byte, 64<<10))
	noError(t, err)
	eventually(t, "the upload has begun", func() bool {
		return strings.Contains(string(g.request(t, "agent", "GET", "/v1/sandboxes/c-upload", nil).body), g.clock.Now().UTC().Format(time.RFC3339Nano))
	})

	g.clock.Advance(14 * time.Minute)
	_, err = idle.mcpOverHTTP(t).ListTools(t.Context(), nil)
	noError(t, err)
	equal(t, "the listing before the time is up", g.listed(t, "agent"), "a-idle:ready b-job:ready c-upload:ready")
	g.clock.Advance(2 * time.Minute)
	g.awaitListing(t, "a-idle:stopped b-job:ready c-upload:ready")
	eventually(t, "its container has stopped", func() bool { return g.onEngine(t) == "running running exited volume volume volume" })

	noError(t, feed.Close())
	(<-uploaded).ok(t)
	contains(t, "the job", string(withJob.call(t, "sandbox_job_output", input{"job": job.Job, "wait": 0}).body), `"running":true`)
	withJob.call(t, "sandbox_job_stop", input{"job": job.Job})
	g.clock.Advance(13 * day)
	g.awaitListing(t, "a-idle:stopped b-job:stopped c-upload:stopped")
	equal(t, "the file after waking", idle.get(t, "work"), "kept")

	// The days are counted across a restart, from each one's last use.
	g.end()
	g.clock.Advance(2 * day)
	g.begin(t)
	g.awaitListing(t, "a-idle:stopped")
	eventually(t, "the others are off the engine", func() bool { return g.onEngine(t) == "exited volume" })
	g.clock.Advance(12*day + time.Hour)
	g.awaitListing(t, "")
	equal(t, "the engine", g.onEngine(t), "")
	idle.bash(t, "true").refused(t, http.StatusNotFound)
}

func TestOversizeWorkspaceIsReported(t *testing.T) {
	g := serveClocked(t, onDemand(t, rig.Busybox, "size_limit: 1m"))
	s := g.createSmall(t, "task")
	if s.bash(t, "head -c 2097152 /dev/zero >big").ExitCode != 0 {
		rig.Lacks(t, "the write failed, and this test needs an engine that does not enforce the size limit")
	}
	g.clock.Advance(time.Minute)
	eventually(t, "status reports it", func() bool { return strings.Contains(g.cli(t, "status"), "task: over its size limit: 2MiB of 1MiB") })
	contains(t, "stderr", s.bash(t, "true").ok(t).Error, "over its size limit", "/workspace")
	s.sh(t, "rm big")
	eventually(t, "the warning ends", func() bool { return s.bash(t, "true").Error == "" })
}
