package e2e

import (
	"crypto/rand"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestTokens(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	fromEnv, fromFile := rand.Text(), rand.Text()
	g := serve(t, setup{
		sandboxes: []*sandbox{s},
		env:       []string{"CI_TOKEN=" + fromEnv},
		clients: []string{
			"{name: ci, token_env: CI_TOKEN, sandboxes: [box]}",
			"{name: bot, token_file: " + writeFile(t, t.TempDir()+"/token", fromFile+"\n") + ", sandboxes: [box]}",
		},
	})
	with := func(token, method, path string) reply {
		req := g.newRequest(t, "", method, path, input{"command": "touch ran"}.reader(t))
		if token != "" {
			req.Header.Set("Authorization", "Bearer "+token)
		}
		return send(req)
	}
	generated := g.token(t, "agent")

	for _, token := range []string{"", "wrong", generated[:len(generated)-1]} {
		for _, route := range [][2]string{
			{"POST", s.route("sandbox_bash")}, {"PUT", s.route("files?path=" + s.path("ran"))},
			{"PUT", s.route("lock")}, {"GET", "/v1/sandboxes"}, {"POST", "/mcp"}, {"POST", "/mcp/box"},
		} {
			with(token, route[0], route[1]).refused(t, http.StatusUnauthorized)
		}
	}
	equal(t, "the workspace", s.sh(t, "ls -A"), "")
	g.request(t, "", "GET", "/healthz", nil).ok(t)

	g.stop(t, syscall.SIGTERM)
	g.launch(t)
	for _, token := range []string{generated, fromEnv, fromFile} {
		with(token, "POST", s.route("sandbox_bash")).ok(t)
		lacks(t, "the log", g.log(), token)
		lacks(t, "a command's environment", s.sh(t, "env"), token)
	}
	info, err := os.Stat(g.state("tokens/agent"))
	noError(t, err)
	equal(t, "the token file's mode", info.Mode(), 0o600)
}

func TestClientsSeeOnlyTheirSandboxes(t *testing.T) {
	t.Parallel()
	mine, hidden := onLocal(t), onLocal(t)
	hidden.name = "hidden"
	g := serve(t, setup{sandboxes: []*sandbox{mine, hidden}, clients: []string{"{name: guest, sandboxes: [box]}"}})

	for _, route := range [][2]string{
		{"POST", "/v1/sandboxes/NAME/sandbox_bash"}, {"GET", "/v1/sandboxes/NAME/files?path=/"},
		{"GET", "/v1/sandboxes/NAME/lock"}, {"POST", "/mcp/NAME"},
	} {
		answer := func(name string) string {
			r := g.request(t, "guest", route[0], strings.Replace(route[1], "NAME", name, 1), input{"command": "touch ran"}.reader(t))
			r.refused(t, http.StatusNotFound)
			return strings.ReplaceAll(string(r.body), name, "NAME")
		}
		equal(t, "the answer for a hidden sandbox", answer("hidden"), answer("absent"))
	}
	equal(t, "the hidden workspace", hidden.sh(t, "ls -A"), "")

	listing := func(client string) string {
		return string(g.request(t, client, "GET", "/v1/sandboxes", nil).ok(t).body)
	}
	contains(t, "the operator's listing", listing("operator"), `"box"`, `"hidden"`)
	contains(t, "the guest's listing", listing("guest"), `"box"`)
	lacks(t, "the guest's listing", listing("guest"), "hidden")
}

func TestCredentialsAreNotInherited(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, s *sandbox) {
		equal(t, "the variables", s.sh(t, `echo "$GITHUB_TOKEN|$GITLAB_TOKEN|$PLAIN"`), "|passed|plain\n")
		contains(t, "the log", s.gateway.log(), "GITHUB_TOKEN")
		lacks(t, "the log", s.gateway.log(), "s3cret")
	}
	runOn(t, "from the container", func(t testing.TB) *sandbox {
		return inContainer(t, rig.Busybox, "-e", "GITHUB_TOKEN=s3cret", "-e", "GITLAB_TOKEN=passed", "-e", "PLAIN=plain")
	}, test, "pass_env: [GITLAB_TOKEN]")
	runOn(t, "from the login profile", func(t testing.TB) *sandbox {
		s := onSSH(t)
		writeFile(t, s.sshd.User.Home+"/.profile", "export GITHUB_TOKEN=s3cret GITLAB_TOKEN=passed PLAIN=plain\n")
		return s
	}, test, "pass_env: [GITLAB_TOKEN]")

	t.Run("from the gateway", func(t *testing.T) {
		t.Parallel()
		s := onLocal(t)
		serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"GITHUB_TOKEN=s3cret", "DATABASE_PASSWORD=s3cret"}})
		lacks(t, "a command's environment", s.sh(t, "env"), "s3cret")
	})
}
