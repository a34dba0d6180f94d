package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const billingToken = "bill-7Hq2Zx9Lk4Wm8Rt5"

// An echoAPI answers each request with the line that it also keeps: the method, the target, and the logins.
type echoAPI struct {
	*httptest.Server
	mu    sync.Mutex
	lines []string
}

func newEchoAPI(t testing.TB) *echoAPI {
	api := &echoAPI{}
	api.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		line := fmt.Sprintf("%s %s %s\n", r.Method, r.RequestURI, r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+r.Header.Get("X-Goog-Api-Key"))
		api.mu.Lock()
		api.lines = append(api.lines, line)
		api.mu.Unlock()
		_, _ = io.WriteString(w, line)
	}))
	t.Cleanup(api.Close)
	return api
}

// take returns the lines since the last call.
func (api *echoAPI) take() string {
	api.mu.Lock()
	defer api.mu.Unlock()
	lines := api.lines
	api.lines = nil
	return strings.Join(lines, "")
}

// billing returns a credentials section with one item, to which keys are added.
func billing(url, keys string) string {
	return fmt.Sprintf("credentials: [{name: billing, url: %q, url_var: BILLING_URL, token_var: BILLING_KEY, %s}]", url+"/api", keys)
}

// The test images have no curl, so containers are left to the tests of templates and inherited keys.
func TestCredential(t *testing.T) {
	t.Parallel()
	for name, newSandbox := range map[string]kind{"ssh": onSSH, "local": onLocal, "unconfined": func(t testing.TB) *sandbox {
		return &sandbox{name: "box", dir: rig.Dir(t), settings: []string{"local: {unconfined: true}"}}
	}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api, s := newEchoAPI(t), newSandbox(t)
			s.settings = append(s.settings, "allow_hosts: [allowed.invalid]")
			g := serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"BILLING_TOKEN=" + billingToken},
				settings: []string{billing(api.URL, `token_env: BILLING_TOKEN, allow: ["* /v1/**"], sandboxes: [box]`)}})
			hidden := strings.Repeat("*", len(billingToken))

			// Both requests use one connection.
			equal(t, "the replies", s.sh(t, `curl -sS -H "Authorization: Bearer $BILLING_KEY" -H 'Host: other.invalid' -d "private-$((6*7))" "$BILLING_URL/v1/a?x=1" "$BILLING_URL/v1/b"`),
				"POST /api/v1/a?x=1 Bearer "+hidden+"\nPOST /api/v1/b Bearer "+hidden+"\n")
			equal(t, "what the API got", api.take(), "POST /api/v1/a?x=1 Bearer "+billingToken+"\nPOST /api/v1/b Bearer "+billingToken+"\n")
			equal(t, "the reply to a client that ignores no_proxy", s.sh(t, `no_proxy= NO_PROXY= curl -sS "$BILLING_URL/v1/c"`), "GET /api/v1/c Bearer "+hidden+"\n")
			api.take()

			for _, path := range []string{"/keys", "/v1/../keys", "/v1/%2e%2e/keys"} {
				contains(t, "the reply to "+path, s.sh(t, `curl -sS --path-as-is -w '%{http_code}' "$BILLING_URL`+path+`"`), "denied by credential_route", "403")
			}
			equal(t, "what the API got of those", api.take(), "")

			lacks(t, "the environment", s.sh(t, "env; cat /proc/$PPID/environ 2>/dev/null; true"), billingToken)
			sent := g.awaitRecord(t, recordLine{Event: "credential", Sandbox: "box", Op: "billing", Verdict: "allow"})
			g.awaitRecord(t, recordLine{Event: "result", ID: sent.ID})
			g.hasRecorded(t, recordLine{Event: "credential", Verdict: "deny", Rule: "credential_route"})
			contains(t, "the record", g.recordText(), `"POST /v1/a"`)
			lacks(t, "the record", g.recordText(), "private-42")
			lacks(t, "the record and the log", g.recordText()+g.log(), billingToken)
		})
	}
}

func TestCredentialNeedsTheTunnelsSecret(t *testing.T) {
	t.Parallel()
	api := newEchoAPI(t)
	s := &sandbox{name: "box", dir: rig.Dir(t), settings: []string{"local: {network: host}"}}
	serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"BILLING_TOKEN=" + billingToken}, settings: []string{billing(api.URL, "token_env: BILLING_TOKEN, sandboxes: [box]")}})
	base := s.sh(t, `printf %s "$BILLING_URL"`)
	port, _, _ := strings.Cut(base, "/credentials/")
	for url, want := range map[string]int{base + "/x": http.StatusOK, port + "/credentials/wrong/billing/x": http.StatusProxyAuthRequired} {
		request, err := http.NewRequestWithContext(t.Context(), "GET", url, nil)
		noError(t, err)
		request.Close = true
		equal(t, "the status for another process at "+url, send(request).status, want)
	}
}

func TestCredentialPresets(t *testing.T) {
	t.Parallel()
	api, g := newEchoAPI(t), newGateway(t)
	s := &sandbox{name: "local", dir: rig.Dir(t), gateway: g}
	g.args = []string{"--workspace", s.dir, "--credential", "anthropic,openai,gemini", "--credential", "bedrock", "--credential", "npm"}
	g.env = []string{
		"SANDGATE_STATE_DIR=" + g.state(""), "SANDGATE_LISTEN_HTTP=127.0.0.1:0", "AWS_REGION=eu-west-1",
		"ANTHROPIC_BASE_URL=" + api.URL + "/", "ANTHROPIC_API_KEY=real-anthropic", "OPENAI_BASE_URL=" + api.URL + "/v1", "OPENAI_API_KEY=real-openai",
		"GOOGLE_GEMINI_BASE_URL=" + api.URL, "GEMINI_API_KEY=real-gemini", "npm_config_registry=" + api.URL, "NPM_TOKEN=real-npm",
		"AWS_ENDPOINT_URL_BEDROCK_RUNTIME=" + api.URL, "AWS_BEARER_TOKEN_BEDROCK=real-bedrock",
	}
	g.launch(t)
	lacks(t, "the replies and the environment", s.sh(t, `set -e
		curl -fsS -d {} -H "x-api-key: $ANTHROPIC_API_KEY" "$ANTHROPIC_BASE_URL/v1/messages?beta=true"
		curl -fsS -d {} -H "Authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/responses"
		curl -fsS -d {} "$GOOGLE_GEMINI_BASE_URL/v1beta/models/m:streamGenerateContent?key=$GEMINI_API_KEY&alt=sse"
		curl -fsS -d {} "$AWS_ENDPOINT_URL_BEDROCK_RUNTIME/model/arn%3A$AWS_REGION%2Fm/converse"
		curl -fsS "$npm_config_registry/@acme%2fapp"
		env`), "real-")
	equal(t, "what the API got", api.take(), `POST /v1/messages?beta=true real-anthropic
POST /v1/responses Bearer real-openai
POST /v1beta/models/m:streamGenerateContent?alt=sse real-gemini
POST /model/arn%3Aeu-west-1%2Fm/converse Bearer real-bedrock
GET /@acme%2fapp Bearer real-npm
`)
}

func TestCredentialWithoutItsKey(t *testing.T) {
	t.Parallel()
	cmd := sandgate(t, "serve", "--workspace", rig.Dir(t), "--credential", "anthropic")
	cmd.Env = append(cmd.Env, "SANDGATE_STATE_DIR="+rig.Dir(t)+"/state", "SANDGATE_LISTEN_HTTP=127.0.0.1:0",
		"ANTHROPIC_BASE_URL="+newEchoAPI(t).URL, "ANTHROPIC_API_KEY=", "ANTHROPIC_AUTH_TOKEN=")
	out := finish(t, cmd)
	equal(t, "whether serve failed", out.code != 0, true)
	contains(t, "the error", out.stderr, "ANTHROPIC_API_KEY", "is unset or empty")
}

func TestCredentialForATemplate(t *testing.T) {
	t.Parallel()
	api, d, other := newEchoAPI(t), engine(t), onLocal(t)
	g := serve(t, setup{sandboxes: []*sandbox{other}, agent: []string{"templates: [small]"}, env: []string{"BILLING_TOKEN=" + billingToken}, settings: []string{
		fmt.Sprintf("templates: [{name: small, image: %q, host: %q}]", d.Import(t, rig.Busybox), d.Host),
		billing(api.URL, "token_env: BILLING_TOKEN, templates: [small]"),
	}})
	g.createSmall(t, "with-credential").sh(t, `wget -qO- "$BILLING_URL/x"`)
	equal(t, "what the API got", api.take(), "GET /api/x Bearer "+billingToken+"\n")
	lacks(t, "the environment of a sandbox that is not listed", other.sh(t, "env"), "BILLING")
}

func TestCredentialReplacesAContainersOwnKey(t *testing.T) {
	t.Parallel()
	s := inContainer(t, rig.Busybox, "--env", "ANTHROPIC_API_KEY=real-one", "--env", "ANTHROPIC_AUTH_TOKEN=real-two")
	serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"ANTHROPIC_API_KEY=real-three"},
		settings: []string{fmt.Sprintf("credentials: [{name: anthropic, url: %q, sandboxes: [box]}]", newEchoAPI(t).URL)}})
	env := s.sh(t, "env")
	contains(t, "the environment", env, "ANTHROPIC_API_KEY=sandgate-placeholder")
	lacks(t, "the environment", env, "real-")
}

func TestCredentialFollowsReloadAndRotation(t *testing.T) {
	t.Parallel()
	api, s := newEchoAPI(t), onLocal(t)
	file := writeFile(t, filepath.Join(rig.Dir(t), "token"), "first-token\r\n")
	with := func(route string) setup {
		return setup{sandboxes: []*sandbox{s}, settings: []string{billing(api.URL, fmt.Sprintf("token_file: %q, allow: [%q], sandboxes: [box]", file, route))}}
	}
	g := serve(t, with("GET /a"))
	base := s.sh(t, `curl -fsSo /dev/null "$BILLING_URL/a" && echo "$BILLING_URL"`)
	writeFile(t, file, "second-token")
	lacks(t, "the reply", s.sh(t, `curl -fsS "$BILLING_URL/a"`), "second-token")
	equal(t, "what the API got", api.take(), "GET /api/a Bearer first-token\nGET /api/a Bearer second-token\n")

	writeFile(t, g.config, with("GET /b").yaml())
	contains(t, "what reload printed", g.cli(t, "reload"), "credentials[billing].allow")
	equal(t, "the base URL after a reload", s.sh(t, `curl -fsSo /dev/null "$BILLING_URL/b" && echo "$BILLING_URL"`), base)
	contains(t, "the reply to the old route", s.sh(t, `curl -sS "$BILLING_URL/a"`), "credential_route")

	noError(t, os.Remove(file))
	reply := s.sh(t, `curl -sS "$BILLING_URL/b"`)
	contains(t, "the reply with no token", reply, "cannot read the token")
	lacks(t, "the reply with no token", reply, file)

	writeFile(t, g.config, setup{sandboxes: []*sandbox{s}}.yaml())
	g.cli(t, "reload")
	lacks(t, "the environment once the credential is gone", s.sh(t, "env"), "BILLING")
}

func TestCredentialCannotBeGuessedThroughAnApproval(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	s.settings = append(s.settings, askForPush)
	g := serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"BILLING_TOKEN=" + billingToken},
		settings: []string{barelyWait, billing(newEchoAPI(t).URL, "token_env: BILLING_TOKEN, sandboxes: [box]")}})
	guess := billingToken[:8] + "…"
	s.bash(t, "git push origin topic # "+guess+" "+billingToken).heldAs(t, "forbid_git_push")
	contains(t, "the command", g.onlyPending(t).Command, guess+" ***")
}

func TestCredentialCarriesLargeBodies(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	t.Cleanup(api.Close)
	s := onLocal(t)
	serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"BILLING_TOKEN=" + billingToken}, settings: []string{billing(api.URL, "token_env: BILLING_TOKEN, sandboxes: [box]")}})
	s.sh(t, `set -e
		head -c 8000000 /dev/urandom >sent
		curl -fsS --data-binary @sent "$BILLING_URL/sized" | cmp - sent
		curl -fsS -T - "$BILLING_URL/chunked" <sent | cmp - sent`)
}
