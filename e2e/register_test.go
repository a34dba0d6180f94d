package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sandgate/sandgate/internal/rig"
)

// serveForRegistering has one sandbox, first, and a client rival with a glob for every name.
func serveForRegistering(t *testing.T) (*gateway, *sandbox) {
	first := onLocal(t)
	first.name = "first"
	return serve(t, setup{sandboxes: []*sandbox{first}, clients: []string{`{name: rival, sandboxes: ["*"]}`}}), first
}

func TestRegister(t *testing.T) {
	toContainerAndHost(t, func(t *testing.T, k kind) {
		g, _ := serveForRegistering(t)
		s := k(t)
		s.gateway, s.settings = g, append(s.settings, "clients: [agent]", "env: [MixedCase=kept]")
		var entries []input
		noError(t, yaml.Unmarshal([]byte(s.yaml()), &entries))
		register := func(client string) reply { return g.request(t, client, "POST", "/v1/sandboxes", entries[0].reader(t)) }

		register("agent").refused(t, http.StatusForbidden, "only an operator")
		equal(t, "the status", register("operator").ok(t).status, http.StatusCreated)
		register("operator").refused(t, http.StatusConflict)
		s.sh(t, "echo $MixedCase >work")
		s.bash(t, "git push origin main").denied(t, "forbid_git_push")
		lacks(t, "rival's listing", g.listed(t, "rival"), "box")

		g.restart(t)
		equal(t, "the file after a restart", s.get(t, "work"), "kept\n")
		g.request(t, "agent", "DELETE", "/v1/sandboxes/box", nil).refused(t, http.StatusForbidden, "operator")
		g.request(t, "operator", "POST", s.route("stop"), nil).refused(t, http.StatusForbidden, "registered")

		g.stop(t, syscall.SIGTERM)
		original := g.read("sandgate.yaml")
		writeFile(t, g.config, strings.ReplaceAll(original, "first", "box"))
		contains(t, "a clash with the configuration", finish(t, g.command(t, "serve")).stderr, `"box"`, "registered earlier")
		writeFile(t, g.config, original)
		g.launch(t)

		g.cli(t, "sandbox", "rm", "box")
		g.recorded(t, "sandbox sandbox=box client=operator op=add")
		g.recorded(t, "sandbox sandbox=box client=operator op=remove")
		g.restart(t)
		s.bash(t, "true").refused(t, http.StatusNotFound)
		register("operator").ok(t)
		equal(t, "the file after a removal", s.get(t, "work"), "kept\n")
	})
}

func TestRegisterIsCheckedLikeTheConfiguration(t *testing.T) {
	t.Parallel()
	g, first := serveForRegistering(t)
	host := func(keys string) string {
		return fmt.Sprintf(`{"name":"x","working_dir":"/w","ssh":{"host":"127.0.0.1","port":1,"config_file":%q,%s}}`, writeFile(t, rig.Dir(t)+"/config", ""), keys)
	}
	for body, cause := range map[string]string{
		host(`"ssh_options":["ProxyCommand=true"]`):                                 "ProxyCommand",
		host(`"ssh_options":["ProxyCommand=true"],"allow_unsafe_ssh_options":true`): "only in the configuration",
		host(`"Allow_Unsafe_SSH_Options":true`):                                     "unknown key",
		host(`"identity_file":"` + first.dir + `/key"`):                             "local workspace",
		`{"name":"x","working_dir":"/tmp","local":{}}`:                              "cannot be registered",
		`{"name":"x","docker":{"container":"c"},"local":null}`:                      "cannot be registered",
		`{"name":"x","ssh":{"host":"127.0.0.1"}}`:                                   "working_dir",
		`{"name":"x","docker":{}}`:                                                  "give its container",
		`{"name":"../x","docker":{"container":"c"}}`:                                "not a valid name",
		`{"name":"x","docker":{"containr":"c"}}`:                                    "did you mean container",
		`{"name":"x","docker":{"container":"c"},"clients":["nobody"]}`:              "nobody",
		`{"name":"x","docker":{"container":"c"},"clients":"agent"}`:                 "list of names",
		`{"name":"x","docker":{"container":"c"},"policy":{"disable_rules":["no"]}}`: "no policy in use has a rule",
	} {
		g.request(t, "operator", "POST", "/v1/sandboxes", strings.NewReader(body)).refused(t, http.StatusBadRequest, cause)
	}
	stored, _ := os.ReadDir(g.state("sandboxes"))
	equal(t, "the sandboxes stored", len(stored), 0)
}
