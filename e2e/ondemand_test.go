package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// onDemand is a setup in which agent and rival may use the template small. keys are the template's.
func onDemand(t testing.TB, image rig.Image, keys ...string) setup {
	t.Helper()
	d := engine(t)
	return setup{
		agent:    []string{"templates: [small]"},
		clients:  []string{`{name: rival, sandboxes: ["*"], templates: [small]}`},
		settings: []string{fmt.Sprintf("templates:\n  - {name: small, image: %q, host: %q, %s}", d.Import(t, image), d.Host, strings.Join(keys, ", "))},
	}
}

func (g *gateway) createAs(t testing.TB, client, name string) reply {
	t.Helper()
	return g.request(t, client, "POST", "/v1/sandboxes", input{"name": name, "template": "small"}.reader(t))
}

func (g *gateway) bashAs(t testing.TB, client, name, script string) reply {
	t.Helper()
	return g.request(t, client, "POST", "/v1/sandboxes/"+name+"/sandbox_bash", input{"command": script}.reader(t))
}

// listed returns NAME:STATE for each of a client's sandboxes.
func (g *gateway) listed(t testing.TB, client string) string {
	t.Helper()
	var listing struct{ Sandboxes []status }
	noError(t, json.Unmarshal(g.request(t, client, "GET", "/v1/sandboxes", nil).ok(t).body, &listing))
	var entries []string
	for _, s := range listing.Sandboxes {
		entries = append(entries, s.Name+":"+s.State)
	}
	return strings.Join(entries, " ")
}

// manage runs sandgate sandbox, however it ends.
func (g *gateway) manage(t testing.TB, args ...string) outcome {
	t.Helper()
	return finish(t, g.command(t, "sandbox", args...))
}

// onEngine returns the states of the gateway's containers, then "volume" for each of its volumes.
func (g *gateway) onEngine(t testing.TB) string {
	t.Helper()
	d, ours := engine(t), "label=sandgate.gateway="+g.engineID(t)
	return strings.Join(strings.Fields(d.CLI(t, "ps", "-af", ours, "--format", "{{.State}}")+" "+d.CLI(t, "volume", "ls", "-f", ours, "--format", "volume")), " ")
}

func (g *gateway) engineID(t testing.TB) string {
	t.Helper()
	var saved struct{ ID string }
	noError(t, json.Unmarshal([]byte(g.read("state/id.json")), &saved))
	return saved.ID
}

// restart crashes the gateway, and starts it again with old replaced in its configuration.
func (g *gateway) restart(t testing.TB, oldNew ...string) {
	t.Helper()
	g.stop(t, syscall.SIGKILL)
	writeFile(t, g.config, strings.NewReplacer(oldNew...).Replace(g.read("sandgate.yaml")))
	g.launch(t)
}

func TestOnDemandAtEveryDoor(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.OpenSSH)
	key, socket := rig.NewKey(t), filepath.Join(rig.Dir(t), "agent.sock")
	public, err := os.ReadFile(key + ".pub")
	noError(t, err)
	c := onDemand(t, rig.Busybox)
	c.listen = []string{"ssh: 127.0.0.1:0"}
	c.agent = append(c.agent, fmt.Sprintf("ssh_keys: [%q]", bytes.TrimSpace(public)), fmt.Sprintf("docker_socket: %q", socket))
	g := serve(t, c)
	var address struct{ SSH string }
	noError(t, json.Unmarshal([]byte(g.read("state/address.json")), &address))
	door, err := net.ResolveTCPAddr("tcp", address.SSH)
	noError(t, err)

	equal(t, "create", g.manage(t, "create", "task", "--template", "small"), outcome{stdout: "task is ready, and belongs to agent\n"})
	s := &sandbox{name: "task", dir: "/workspace", gateway: g}
	docker, ssh, overMCP := wayByDocker(t, "unix://"+socket, s.name, s.dir), wayBySSH(t, s.name, door.Port, key, s.dir), s.mcpOverHTTP(t)
	equal(t, "stop", g.manage(t, "stop", "task"), outcome{stdout: "task is stopped\n"})

	_, err = overMCP.ListTools(t.Context(), nil)
	noError(t, err)
	contains(t, "docker ps", finish(t, docker.command(t, "docker", "ps")).stdout, "task", "stopped")
	equal(t, "the listing", g.listed(t, "agent"), "task:stopped")
	equal(t, "the engine after listings", g.onEngine(t), "exited volume")

	// Each call waits for the other three, and all of them wake the sandbox.
	meet := func(name string) string {
		return "touch /workspace/" + name + "; until [ $(ls /workspace | wc -l) = 4 ]; do sleep 0.02; done; echo met"
	}
	// Whichever is first is told of the stop.
	notice := regexp.MustCompile("^sandgate: the sandbox was stopped.*\n")
	untold := func(o outcome) outcome {
		o.stderr = notice.ReplaceAllString(o.stderr, "")
		return o
	}
	var calls sync.WaitGroup
	calls.Go(func() { equal(t, "http", s.bash(t, meet("http")).Output, "met\n") })
	calls.Go(func() {
		equal(t, "docker", untold(finish(t, docker.python(t, meet("docker")))), outcome{stdout: "met\n"})
	})
	calls.Go(func() { equal(t, "ssh", untold(finish(t, ssh.python(t, meet("ssh")))), outcome{stdout: "met\n"}) })
	stdout, _, _ := strings.Cut(overMCP.call(t, "sandbox_bash", input{"command": meet("mcp")}, false), "[stderr]\nsandgate: the sandbox was stopped")
	equal(t, "mcp", stdout, "met\n")
	calls.Wait()

	equal(t, "rm", g.manage(t, "rm", "task"), outcome{stdout: "task is removed\n"})
	equal(t, "the engine", g.onEngine(t), "")
	s.bash(t, "true").refused(t, http.StatusNotFound)
}

func TestOnDemandKeepsClientsApart(t *testing.T) {
	t.Parallel()
	c := onDemand(t, rig.Busybox)
	c.sandboxes = []*sandbox{onBusybox(t)}
	c.clients = append(c.clients, "{name: reviewer, sandboxes: [one]}")
	c.settings = append(c.settings, "limits: {max_sandboxes_per_client: 1}")
	g := serve(t, c)
	equal(t, "the status", g.createAs(t, "agent", "one").status, http.StatusCreated)

	for _, name := range []string{"one", "ONE", "box"} {
		equal(t, "the refusal", g.createAs(t, "rival", name).Error, "the name "+name+" is not available: choose another")
	}
	for _, name := range []string{"", "../x", "a b", ".x", strings.Repeat("x", 129)} {
		g.createAs(t, "rival", name).refused(t, http.StatusBadRequest, "name")
	}
	for _, body := range []string{"", "[]", `{"name":"x"}`, `{"name":"x","template":"small","image":"other"}`, `{"name":"x","template":"small","docker":{}}`} {
		g.request(t, "rival", "POST", "/v1/sandboxes", strings.NewReader(body)).refused(t, http.StatusBadRequest, "template")
	}
	g.request(t, "rival", "POST", "/v1/sandboxes", input{"name": "x", "template": "big"}.reader(t)).refused(t, http.StatusForbidden, "choose from small")
	g.createAs(t, "reviewer", "x").refused(t, http.StatusForbidden, "may not create")
	g.createAs(t, "rival", "two").ok(t)
	g.createAs(t, "rival", "three").refused(t, http.StatusTooManyRequests, "max_sandboxes_per_client")

	g.bashAs(t, "agent", "one", "touch mine /tmp/mine").ok(t)
	equal(t, "what two sees", g.bashAs(t, "rival", "two", "find /workspace /tmp -name mine").ok(t).Output, "")
	lacks(t, "rival's listing", g.listed(t, "rival"), "one")
	lacks(t, "agent's listing", g.listed(t, "agent"), "two")
	contains(t, "the operator's listing", g.listed(t, "operator"), "one:ready two:ready")
	for _, route := range []string{"GET ", "DELETE ", "POST /stop", "POST /start", "POST /sandbox_bash", "GET /lock"} {
		method, rest, _ := strings.Cut(route, " ")
		g.request(t, "rival", method, "/v1/sandboxes/one"+rest, nil).refused(t, http.StatusNotFound, `no sandbox named "one"`)
	}

	equal(t, "what a listed client sees", g.bashAs(t, "reviewer", "one", "ls").Output, "mine\n")
	g.request(t, "reviewer", "DELETE", "/v1/sandboxes/one", nil).refused(t, http.StatusForbidden, "created")
	g.request(t, "operator", "DELETE", "/v1/sandboxes/box", nil).refused(t, http.StatusForbidden, "configuration")
	g.request(t, "operator", "POST", "/v1/sandboxes/box/stop", nil).refused(t, http.StatusForbidden, "configuration")

	g.cli(t, "unlock", "one")
	g.request(t, "agent", "DELETE", "/v1/sandboxes/one", nil).ok(t)
	g.createAs(t, "agent", "one").ok(t)
	equal(t, "a later one's files", g.bashAs(t, "agent", "one", "ls").ok(t).Output, "")
	g.bashAs(t, "agent", "one", "git push origin topic").denied(t, "forbid_git_push")
}

func TestOnDemandWorkspaceSurvives(t *testing.T) {
	t.Parallel()
	d, g := engine(t), serve(t, onDemand(t, rig.Busybox))
	s := g.createSmall(t, "task")
	s.put(t, "work", "kept")
	kept := func(after string) { t.Helper(); equal(t, "the file after "+after, s.get(t, "work"), "kept") }

	g.cli(t, "sandbox", "stop", "task")
	g.restart(t)
	equal(t, "the listing", g.listed(t, "agent"), "task:stopped")
	g.cli(t, "sandbox", "start", "task")
	equal(t, "the engine", g.onEngine(t), "running volume")
	g.restart(t)
	kept("a crash")
	equal(t, "rival's listing", g.listed(t, "rival"), "")

	g.cli(t, "sandbox", "stop", "task")
	d.CLI(t, "rm", "sandgate-"+g.engineID(t)+"-task")
	kept("the loss of the container")

	g.restart(t, "small", "other")
	s.bash(t, "true").refused(t, http.StatusBadGateway, "small", "has left the configuration")
	g.restart(t, "other", "small")
	kept("the template's return")

	g.stop(t, syscall.SIGKILL)
	noError(t, os.Remove(g.state("sandboxes/task.json")))
	g.launch(t)
	eventually(t, "it is found by label", func() bool { return g.listed(t, "agent") == "task:ready" })
	kept("the loss of its record")

	g.stop(t, syscall.SIGKILL)
	record := g.read("state/sandboxes/task.json")
	writeFile(t, g.state("sandboxes/task.json"), record[:20])
	g.launch(t)
	equal(t, "a damaged record", g.listed(t, "operator"), "task:down")

	g.stop(t, syscall.SIGKILL)
	absent := "unix://" + g.dir + "/absent.sock"
	writeFile(t, g.state("sandboxes/task.json"), strings.ReplaceAll(record, d.Host, absent))
	g.restart(t, d.Host, absent)
	s.bash(t, "true").refused(t, http.StatusBadGateway, "cannot reach the Docker engine")
	g.createAs(t, "agent", "next").refused(t, http.StatusBadGateway, "cannot reach the Docker engine")
	g.request(t, "agent", "DELETE", "/v1/sandboxes/task", nil).refused(t, http.StatusBadGateway, "cannot reach the Docker engine")

	g.stop(t, syscall.SIGKILL)
	writeFile(t, g.state("sandboxes/task.json"), record)
	g.restart(t, absent, d.Host, "small", "other")
	equal(t, "the engine", g.onEngine(t), "running volume")
	g.request(t, "agent", "DELETE", "/v1/sandboxes/task", nil).ok(t)
	equal(t, "the engine after a removal with no template", g.onEngine(t), "")
}

func TestOnDemandRaces(t *testing.T) {
	t.Parallel()
	g := serve(t, onDemand(t, rig.Busybox))
	atOnce := func(requests ...*http.Request) []int {
		statuses := make([]int, len(requests))
		var sending sync.WaitGroup
		for i, request := range requests {
			sending.Go(func() { statuses[i] = send(request).status })
		}
		sending.Wait()
		return statuses
	}
	s := &sandbox{name: "task", gateway: g}
	create := func() *http.Request {
		return g.newRequest(t, "agent", "POST", "/v1/sandboxes", input{"name": "task", "template": "small"}.reader(t))
	}
	call := func() *http.Request { return s.toolRequest(t, "sandbox_bash", input{"command": "true"}) }
	post := func(verb string) *http.Request { return g.newRequest(t, "agent", "POST", s.route(verb), nil) }
	remove := func() *http.Request { return g.newRequest(t, "agent", "DELETE", "/v1/sandboxes/task", nil) }
	sorted := func(statuses []int) string { return fmt.Sprint(slices.Sorted(slices.Values(statuses))) }
	for range 2 {
		equal(t, "three creations", sorted(atOnce(create(), create(), create())), "[201 409 409]")
		equal(t, "two stops among calls", sorted(atOnce(post("stop"), post("stop"), call(), post("start"), call())[:2]), "[200 200]")
		s.sh(t, "true")
		equal(t, "two removals among calls", sorted(atOnce(remove(), remove(), call(), post("stop"), post("start"), call())[:2]), "[204 404]")
		equal(t, "what is left", g.onEngine(t)+g.listed(t, "operator")+g.read("state/sandboxes/task.json"), "")
	}
}

func TestOnDemandReportsAFailedPull(t *testing.T) {
	t.Parallel()
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	image := registry.Listener.Addr().String() + "/absent"
	g := serveTemplate(t, image)
	out := g.manage(t, "create", "task", "--template", "small")
	equal(t, "the exit code", out.code, 1)
	contains(t, "stderr", out.stderr, "pulling "+image+"\n", "docker pull")
	g.createAs(t, "agent", "task").refused(t, http.StatusBadGateway, image)
	equal(t, "what is left", g.onEngine(t)+g.listed(t, "operator"), "")
}

func TestOnDemandForgesGoByTemplate(t *testing.T) {
	t.Parallel()
	forge := rig.NewForge(t)
	forge.Create(t, "acme/app")
	forge.Create(t, "acme/vault")
	c := onDemand(t, rig.Tools)
	c.env = []string{"FORGE_TOKEN=" + forge.Token}
	common := fmt.Sprintf("url: %q, ca_file: %q, token_env: FORGE_TOKEN", forge.URL, forge.CAFile)
	c.settings = append(c.settings, fmt.Sprintf(
		`forges: [{%s, repositories: [acme/app], templates: [small]}, {%[1]s, repositories: [acme/vault], sandboxes: ["*"]}]`, common))
	s := serve(t, c).createSmall(t, "task")
	s.sh(t, "git clone -q "+forge.URL+"/acme/app.git")
	equal(t, "a clone by way of the glob", s.bash(t, "git clone -q "+forge.URL+"/acme/vault.git").ExitCode, 128)
}
