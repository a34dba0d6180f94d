package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestCreateTakesEnv(t *testing.T) {
	t.Parallel()
	g := serve(t, onDemand(t, rig.Busybox, "env: [REGION=eu]", "pass_env: [PASSED]", "secret_env: [KEY, HOSTNAME]"))
	create := func(name string, env input) reply {
		return g.request(t, "agent", "POST", "/v1/sandboxes", input{"name": name, "template": "small", "env": env}.reader(t))
	}
	for _, name := range []string{"REGION", "PASSED", "PATH", "TMPDIR", "BASH_ENV", "https_proxy", "NO_PROXY", "GIT_CONFIG_COUNT", "GH_CONFIG_DIR", "GH_TOKEN", "SANDGATE_SANDBOX", "A=B", "1A"} {
		create("refused", input{name: "x"}).refused(t, http.StatusBadRequest, name)
	}
	create("refused", input{"A": "\x00"}).refused(t, http.StatusBadRequest, "NUL")
	create("refused", input{"A": strings.Repeat("x", 65<<10)}).refused(t, http.StatusBadRequest, "64 KiB")
	equal(t, "the exit code for no value", g.manage(t, "create", "refused", "--template", "small", "-e", "A").code, 2)
	equal(t, "the sandboxes", g.listed(t, "agent"), "")

	equal(t, "create", g.manage(t, "create", "task", "--template", "small", "-e", "STAGE=a,b=$c", "--env", "KEY=incriminating", "-e", "HOSTNAME=chosen", "-e", "RUN=git push"),
		outcome{stdout: "task is ready, and belongs to agent\n"})
	s := &sandbox{name: "task", dir: "/workspace", gateway: g}
	check := func(want string) {
		t.Helper()
		equal(t, "the variables", s.sh(t, "echo $STAGE $REGION"), want)
		lacks(t, "the output", s.sh(t, "echo $KEY"), "incriminating")
		s.sh(t, "true incriminating")
	}
	check("a,b=$c eu\n")
	contains(t, "the policy's answer", s.bash(t, "$RUN").Error, "git push")
	container := engine(t).CLI(t, "ps", "-qf", "name=sandgate-"+g.engineID(t)+"-task")
	lacks(t, "a secret of the container that env replaced", s.sh(t, "echo "+container), container)
	g.restart(t)
	check("a,b=$c eu\n")
	g.reload(t, "REGION=eu", "REGION=us")
	check("a,b=$c us\n")
	g.reload(t, "REGION=us", "REGION=us, STAGE=operator")
	check("operator us\n")
	equal(t, "the commands in the record", len(g.recordLines(t, recordLine{Event: "call", Command: "true incriminating"})), 4)
	lacks(t, "the record", g.recordText(), "a,b=")
}

func TestTemplatesAreListedAndSandboxesRemovedTogether(t *testing.T) {
	t.Parallel()
	c := onDemand(t, rig.Busybox, "shm_size: 100m", "env: [PRIVATE=unlisted]")
	c.settings[0] += "\n  - {name: other, image: other, host: " + engine(t).Host + "}"
	c.clients = append(c.clients, "{name: reviewer, sandboxes: [one]}")
	g := serve(t, c)
	list := func(client string) string {
		return strings.TrimSpace(string(g.request(t, client, "GET", "/v1/templates", nil).ok(t).body))
	}
	equal(t, "the agent's templates", list("agent"),
		`{"templates":[{"name":"small","image":"`+string(rig.Busybox)+`","working_dir":"/workspace","network":"none","memory":4294967296,"cpus":2}]}`)
	equal(t, "the reviewer's templates", list("reviewer"), `{"templates":[]}`)
	contains(t, "the operator's table", g.cli(t, "templates"), "TEMPLATE", "small", "other", "4GiB")
	equal(t, "the agent's JSON", g.cli(t, "templates", "--client", "agent", "--json"), list("agent")+"\n")

	contains(t, "/dev/shm", g.createSmall(t, "one").sh(t, "grep /dev/shm /proc/mounts"), "size=102400k")
	g.createSmall(t, "two")
	out := g.manage(t, "rm", "one", "absent", "two", "one")
	equal(t, "the output", out.stdout, "one is removed\ntwo is removed\n")
	equal(t, "the exit code", out.code, 1)
	contains(t, "the error", out.stderr, `"absent"`)
	lacks(t, "the error", out.stderr, `"one"`)
	equal(t, "the engine", g.onEngine(t), "")
}

// The engine has a network namespace of its own, so the machine's network is not touched.
func TestSandboxesFindEachOtherByName(t *testing.T) {
	t.Parallel()
	d, network := engine(t), "named-network"
	image := d.Import(t, rig.Busybox)
	d.CLI(t, "network", "create", "--internal", network)
	t.Cleanup(func() {
		d.CLI(t, append([]string{"rm", "-f"}, strings.Fields(d.CLI(t, "ps", "-aqf", "network="+network))...)...)
		d.CLI(t, "network", "rm", network)
	})
	g := serveTemplate(t, image, "network: "+network)
	web, tests := g.createSmall(t, "web"), g.createSmall(t, "tests.example")
	web.sh(t, "echo page >index.html && httpd -p 8080")
	fetch := "wget -qO- http://web:8080/"
	equal(t, "the page", tests.sh(t, fetch), "page\n")
	lacks(t, "the names of a sandbox that is called like a domain",
		d.CLI(t, "inspect", "-f", "{{range .NetworkSettings.Networks}}{{.Aliases}}{{end}}", "sandgate-"+g.engineID(t)+"-tests.example"), "tests")

	d.CLI(t, "create", "--network", network, "--name", "named-db", "--network-alias", "postgres", image, "true")
	for _, name := range []string{"named-db", "Postgres"} {
		g.createAs(t, "agent", name).refused(t, http.StatusConflict, name, "network")
	}
	equal(t, "the engine", g.onEngine(t), "running running volume volume")

	g.request(t, "agent", "POST", web.route("stop"), nil).ok(t)
	later := d.CLI(t, "create", "--network", network, "--network-alias", "web", image, "true")
	web.bash(t, "true").refused(t, http.StatusBadGateway, "another container", network)
	d.CLI(t, "rm", later)
	web.sh(t, "httpd -p 8080")
	equal(t, "the page after a stop", tests.sh(t, fetch), "page\n")
}
