package compat

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/cli"
)

// A gateway is `sandgate serve`, run in the test's process.
type gateway struct {
	// dir has sandgate.yaml, and the state directory, state.
	dir      string
	url, ssh string
	stop     func()
}

// shortTempDir leaves room for a socket's name, which t.TempDir may not.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "compat")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	resolved, err := filepath.EvalSymlinks(dir)
	must(t, err)
	return resolved
}

// serve runs the gateway of dir/sandgate.yaml until stop, or the end of the test.
func serve(t *testing.T, dir string) *gateway {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	g := &gateway{dir: dir, stop: sync.OnceFunc(func() { cancel(); <-done })}
	t.Cleanup(g.stop)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	go func() {
		defer close(done)
		cli.Run(ctx, []string{"serve", "--config", g.config()}, strings.NewReader(""), log, log)
		_ = log.Close()
	}()
	for {
		var address struct{ URL, SSH string }
		if data, err := os.ReadFile(filepath.Join(dir, "state", "address.json")); err == nil {
			must(t, json.Unmarshal(data, &address))
			g.url, g.ssh = address.URL, address.SSH
			return g
		}
		select {
		case <-done:
			t.Fatalf("the gateway did not start:\n%s", readFile(t, log.Name()))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// serveBox runs a gateway with one sandbox, box, and one client, operator, whose Docker door is docker.sock.
func serveBox(t *testing.T) *gateway {
	dir := shortTempDir(t)
	must(t, os.Mkdir(filepath.Join(dir, "box"), 0o700))
	writeFile(t, filepath.Join(dir, "sandgate.yaml"), `
state_dir: ./state
listen: {http: "127.0.0.1:0"}
clients: [{name: operator, operator: true, docker_socket: ./docker.sock}]
sandboxes: [{name: box, working_dir: ./box, local: {}}]
`)
	return serve(t, dir)
}

func (g *gateway) config() string { return filepath.Join(g.dir, "sandgate.yaml") }

func (g *gateway) token(t *testing.T, client string) string {
	return strings.TrimSpace(readFile(t, filepath.Join(g.dir, "state", "tokens", client)))
}

// request sends a route, such as "GET /healthz", with a JSON body or none.
func request(t *testing.T, client *http.Client, url, token, route, body string) (status int, reply string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, url+path, strings.NewReader(body))
	must(t, err)
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	response, err := client.Do(r)
	must(t, err)
	data, err := io.ReadAll(response.Body)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode, string(data)
}

// sandgate runs a command line that must succeed, and returns its stdout.
func sandgate(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := cli.Run(t.Context(), args, strings.NewReader(""), &stdout, &stderr); code != 0 {
		t.Fatalf("sandgate %s: exit %d\n%s%s", strings.Join(args, " "), code, &stdout, &stderr)
	}
	return stdout.String()
}

// released returns the lines of a list in testdata.
func released(t *testing.T, list string) []string {
	return strings.Split(strings.TrimSpace(readFile(t, filepath.Join("testdata", list))), "\n")
}

// keepsAll fails for each line of a released list that today lacks.
func keepsAll(t *testing.T, list string, today []string) {
	t.Helper()
	if *update {
		writeFile(t, filepath.Join("testdata", list), strings.Join(slices.Sorted(slices.Values(today)), "\n")+"\n")
	}
	for _, line := range released(t, list) {
		if !slices.Contains(today, line) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
