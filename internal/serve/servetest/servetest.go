// Package servetest runs a real gateway on local sandboxes inside a test.
package servetest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/serve"
	"github.com/sandgate/sandgate/internal/state"
)

// What every test gateway is configured with.
const (
	MaxBody = 8 << 20
	Origin  = "https://app.example"
)

const configText = `state_dir: ./state
listen:
  http: 127.0.0.1:0
  allowed_origins: [%s]
%s
limits:
  max_body_bytes: %d
  drain_time: 3s
clients:
  - {name: operator, operator: true, sandboxes: [box, annex]}
  - {name: agent, sandboxes: [box]}
  - {name: neighbour, sandboxes: [annex, box]}
sandboxes:
  - {name: box, working_dir: ./box, local: {}}
  - {name: annex, working_dir: ./annex, local: {}}
`

// A Gateway has the sandboxes box and annex. Its client agent reaches box, and
// neighbour and operator reach both.
type Gateway struct {
	ConfigFile, StateDir string
	// Workspace is the working directory of box.
	Workspace string
	// URL, Settings and Stop are those of the latest start.
	URL, Settings string
	Stop          func()
	// Clock tells when what is idle expires, and stands still unless a test advances it.
	Clock *clockwork.FakeClock

	t *testing.T
}

// Start runs a gateway until the test ends. Each of listen is a further line of
// that block of the configuration.
func Start(t *testing.T, listen ...string) *Gateway {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	g := &Gateway{t: t, Clock: clockwork.NewFakeClock(), ConfigFile: filepath.Join(dir, "sandgate.yaml"), StateDir: filepath.Join(dir, "state"), Workspace: filepath.Join(dir, "box")}
	must(t, os.Mkdir(g.Workspace, 0o700))
	must(t, os.Mkdir(filepath.Join(dir, "annex"), 0o700))
	must(t, os.WriteFile(g.ConfigFile, fmt.Appendf(nil, configText, Origin, "  "+strings.Join(listen, "\n  "), MaxBody), 0o600))
	g.Restart()
	return g
}

type settingsWriter chan string

func (w settingsWriter) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}

// Restart stops the gateway if it runs, and starts it on a new port.
func (g *Gateway) Restart() {
	g.t.Helper()
	if g.Stop != nil {
		g.Stop()
	}
	cfg, err := config.Load(g.ConfigFile)
	must(g.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	g.t.Cleanup(cancel)
	settings, done := make(settingsWriter, 1), make(chan error, 1)
	go func() {
		load := func() (*config.Config, error) { return config.Load(g.ConfigFile) }
		done <- serve.Run(ctx, cfg, serve.Options{Version: "test", Log: slog.New(slog.DiscardHandler), Settings: settings, Clock: g.Clock, Load: load})
	}()
	select {
	case err := <-done:
		g.t.Fatalf("serve: %v", err)
	case g.Settings = <-settings:
	}
	g.Stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			g.t.Errorf("serve: %v", err)
		}
	})
	g.t.Cleanup(g.Stop)
	address, err := state.ReadAddress(g.StateDir)
	must(g.t, err)
	g.URL = address.URL
}

// Token returns the token of client.
func (g *Gateway) Token(client string) string {
	g.t.Helper()
	token, err := state.ReadToken(g.StateDir, client)
	must(g.t, err)
	return token
}

// RestartWithRequest starts the gateway again with a pending request of the client agent, as an earlier run would have saved it.
func (g *Gateway) RestartWithRequest(id, command string) {
	g.t.Helper()
	quoted, err := json.Marshal(command)
	must(g.t, err)
	now, dir := g.Clock.Now(), filepath.Join(g.StateDir, "approvals")
	must(g.t, os.MkdirAll(dir, 0o700))
	must(g.t, os.WriteFile(filepath.Join(dir, id+".json"), fmt.Appendf(nil, `{"version":1,"request":{"id":%q,"state":"pending","sandbox":"box","client":"agent",
		"rule":"forbid_git_push","command":%s,"created":%q,"expires":%q,"key":%[1]q}}`, id, quoted, now.Format(time.RFC3339), now.Add(time.Hour).Format(time.RFC3339)), 0o600))
	g.Restart()
}

// A Sleeper is a command for box that runs until it is killed.
type Sleeper struct {
	Script string

	t *testing.T
	// fifo is open for as long as the command lives. Its pid means nothing outside the sandbox.
	fifo string
}

// Sleeper returns a command that no other of this name shares.
func (g *Gateway) Sleeper(name string) Sleeper {
	return Sleeper{Script: "mkfifo " + name + ".fifo; exec sleep 300 3<>" + name + ".fifo", t: g.t, fifo: filepath.Join(g.Workspace, name+".fifo")}
}

// Running reports whether the command's process exists.
func (s Sleeper) Running() bool {
	f, err := os.OpenFile(s.fifo, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	return err == nil && f.Close() == nil
}

// Await waits until Running reports running.
func (s Sleeper) Await(running bool) {
	s.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); s.Running() != running; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%s: running never became %v", s.Script, running)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
