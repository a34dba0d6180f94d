package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// A setup is a gateway's configuration. There are always two clients with
// generated tokens: operator, and agent, who reaches every sandbox.
type setup struct {
	sandboxes []*sandbox
	agent     []string // more keys of the client agent, one line of YAML each
	clients   []string // more clients, such as "{name: guest, sandboxes: [box]}"
	listen    []string // more keys under listen
	settings  []string // more top-level keys
	env       []string // more of serve's environment
}

// A gateway is a sandgate serve process.
type gateway struct {
	url    string // changes with each launch
	dir    string // holds the configuration, state/, stdout and stderr
	config string // the configuration file

	args, env []string
	adjust    func(*exec.Cmd) // if set, changes how serve is started
	cmd       *exec.Cmd
	exited    chan struct{} // closed once cmd has been waited for
}

// serve starts a gateway that lasts as long as the test.
func serve(t testing.TB, c setup) *gateway {
	t.Helper()
	g := newGateway(t)
	g.config = writeFile(t, filepath.Join(g.dir, "sandgate.yaml"), c.yaml())
	g.args, g.env = []string{"--config", g.config}, c.env
	for _, s := range c.sandboxes {
		s.gateway = g
	}
	g.launch(t)
	return g
}

func (c setup) yaml() string {
	var names []string
	var sandboxes, clients string
	for _, s := range c.sandboxes {
		names = append(names, s.name)
		sandboxes += s.yaml()
	}
	for _, client := range c.clients {
		clients += "  - " + client + "\n"
	}
	return fmt.Sprintf(`state_dir: ./state
listen:
  http: 127.0.0.1:0
  %s
clients:
  - name: agent
    sandboxes: [%s]
    %s
  - {name: operator, operator: true}
%ssandboxes:
%s%s
`, strings.Join(c.listen, "\n  "), strings.Join(names, ", "), strings.Join(c.agent, "\n    "),
		clients, sandboxes, strings.Join(c.settings, "\n"))
}

// newGateway returns a gateway that is yet to be launched.
func newGateway(t testing.TB) *gateway {
	t.Helper()
	g := &gateway{dir: rig.Dir(t)}
	t.Cleanup(func() {
		g.stop(t, syscall.SIGTERM)
		lacks(t, "serve's log", g.log(), "DATA RACE")
		if t.Failed() {
			t.Logf("serve's log:\n%s", g.log())
		}
	})
	return g
}

// launch starts serve, at first or after stop, and waits until it listens.
func (g *gateway) launch(t testing.TB) {
	t.Helper()
	first := false
	shared.runner.Do(func() {
		// The first gateway fills the runner's cache, or all would build it at once.
		first = true
		g.spawn(t)
		eventually(t, "the sandboxes have connected", func() bool {
			return !strings.Contains(string(g.request(t, "operator", "GET", "/v1/sandboxes", nil).body), `"connecting"`)
		})
	})
	if !first {
		g.spawn(t)
	}
}

func (g *gateway) spawn(t testing.TB) {
	t.Helper()
	address := g.state("address.json")
	_ = os.Remove(address) // left by a crash
	cmd := sandgate(t, append([]string{"serve"}, g.args...)...)
	cmd.Env = slices.Concat(cmd.Env, []string{"SANDGATE_LIMITS_DRAIN_TIME=3s"}, g.env)
	if g.adjust != nil {
		g.adjust(cmd)
	}
	cmd.Cancel = nil // stop ends it, more gently
	for name, stream := range map[string]*io.Writer{"stdout": &cmd.Stdout, "stderr": &cmd.Stderr} {
		f, err := os.OpenFile(filepath.Join(g.dir, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		noError(t, err)
		defer f.Close()
		*stream = f
	}
	noError(t, cmd.Start())
	exited := make(chan struct{})
	g.cmd, g.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	var saved struct{ URL string }
	eventually(t, "serve listens", func() bool {
		select {
		case <-exited:
			t.Fatalf("serve ended: %s", cmd.ProcessState)
		default:
		}
		data, err := os.ReadFile(address)
		return err == nil && json.Unmarshal(data, &saved) == nil
	})
	g.url = saved.URL
}

// stop signals serve and waits for its end. SIGKILL is a crash.
func (g *gateway) stop(t testing.TB, signal os.Signal) {
	t.Helper()
	if g.cmd == nil {
		return
	}
	_ = g.cmd.Process.Signal(signal)
	select {
	case <-g.exited:
	case <-time.After(patience):
		t.Errorf("serve did not end when it was %s", signal)
		_ = g.cmd.Process.Kill()
	}
}

// state returns the path of a file in the state directory.
func (g *gateway) state(name string) string { return filepath.Join(g.dir, "state", name) }

// token returns a client's generated token.
func (g *gateway) token(t testing.TB, client string) string {
	t.Helper()
	data, err := os.ReadFile(g.state("tokens/" + client))
	noError(t, err)
	return strings.TrimSpace(string(data))
}

// log is what serve has written to stderr, and printed what it has to stdout.
func (g *gateway) log() string     { return g.read("stderr") }
func (g *gateway) printed() string { return g.read("stdout") }

func (g *gateway) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(g.dir, name))
	return string(data)
}

// command returns a client command, such as exec or lock, for this gateway.
func (g *gateway) command(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := sandgate(t, slices.Concat([]string{name, "--config", g.config}, args)...)
	cmd.Env = append(cmd.Env, g.env...)
	return cmd
}

// cli runs a client command, which must succeed, and returns its stdout.
func (g *gateway) cli(t testing.TB, name string, args ...string) string {
	t.Helper()
	out := finish(t, g.command(t, name, args...))
	if out.code != 0 {
		t.Fatalf("sandgate %s %q gave %+v", name, args, out)
	}
	return out.stdout
}

// A status is one sandbox in a listing.
type status struct {
	Name, Backend, State, Error string
	WorkingDir                  string `json:"working_dir"`
	Lock                        struct{ State, Until, Reason string }
}

// status returns what sandgate status says of s.
func (s *sandbox) status(t testing.TB) status {
	t.Helper()
	var listing struct{ Sandboxes []status }
	noError(t, json.Unmarshal([]byte(s.gateway.cli(t, "status", "--json")), &listing))
	i := slices.IndexFunc(listing.Sandboxes, func(entry status) bool { return entry.Name == s.name })
	if i < 0 {
		t.Fatalf("status lacks %s: %+v", s.name, listing)
	}
	return listing.Sandboxes[i]
}
