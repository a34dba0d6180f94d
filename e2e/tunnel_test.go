package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// tunnelForge returns a forge with acme/app, whose API says which path it was asked for.
func tunnelForge(t testing.TB) *rig.Forge {
	f := rig.NewForge(t)
	f.Create(t, "acme/app")
	f.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		isAPI := strings.HasPrefix(r.URL.Path, "/api/")
		if isAPI {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"path":%q,"token":%t}`, r.URL.Path, strings.HasSuffix(r.Header.Get("Authorization"), " "+f.Token))
		}
		return isAPI
	})
	return f
}

func forgeEntry(t testing.TB, address string, f *rig.Forge, caFile string) string {
	return fmt.Sprintf("{url: %q, token_file: %q, ca_file: %q, repositories: [acme/app], sandboxes: [box]}",
		address, writeFile(t, rig.Dir(t)+"/token", f.Token), caFile)
}

func serveWithForge(t testing.TB, s *sandbox, f *rig.Forge, settings ...string) *sandbox {
	s.settings = append(s.settings, settings...)
	serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"forges: [" + forgeEntry(t, f.URL, f, f.CAFile) + "]"}})
	return s
}

// registry starts a server at a loopback address that no_proxy does not list, and returns its host and port.
func registry(t testing.TB, secure bool, handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	noError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	if secure {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return listener.Addr().String()
}

func sayPackage(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "package%s%s\n", r.Header.Get("Authorization"), r.Header.Get("Proxy-Authorization"))
}

const askAPI = `gh api 'repos/{owner}/{repo}/pulls'`
const answerOfAPI = `{"path":"/api/v3/repos/acme/app/pulls","token":true}`

func TestTunnelNeedsNoSetUp(t *testing.T) {
	t.Parallel()
	for name, k := range map[string]kind{"docker": onDocker, "kubernetes": onPod, "ssh": onSSH, "local": onLocal} {
		// With allowed hosts, no_proxy covers the forge's address.
		for _, allowed := range []string{"[]", "[npm]"} {
			t.Run(name+allowed, func(t *testing.T) {
				t.Parallel()
				f := tunnelForge(t)
				s := serveWithForge(t, k(t), f, "lock: unlocked", "allow_hosts: "+allowed)
				for i, address := range []string{f.URL + "/acme/app", "git@127.0.0.1:acme/app.git", "ssh://git@127.0.0.1/acme/app.git"} {
					got := s.sh(t, fmt.Sprintf("git clone -q %s app%d && git -C app%[2]d config remote.origin.url", address, i))
					equal(t, "the stored remote", got, address+"\n")
				}
				s.sh(t, "cd app1 && git push -q origin HEAD:topic")
				equal(t, "the forge's refs", f.Refs(t, "acme/app"), "main=Second topic=Second")
				equal(t, "whether proxy variables are set", s.sh(t, `echo "${https_proxy:+yes}"`) == "yes\n", allowed != "[]")
				if s.container+s.pod == "" { // The image has no gh.
					rig.Need(t, rig.Program("gh", "gh"))
					equal(t, "gh's answer", s.sh(t, "cd app1 && "+askAPI), answerOfAPI)
				}
			})
		}
	}
}

func TestTunnelOutlivesItsDirectory(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("gh", "gh"))
	f := tunnelForge(t)
	s := serveWithForge(t, onLocal(t), f)
	s.sh(t, `rm -r "$(dirname "$TMPDIR")"`)
	equal(t, "gh's answer", s.sh(t, "git clone -q "+f.URL+"/acme/app . && "+askAPI), answerOfAPI)
}

func TestTunnelTellsForgesApart(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("gh", "gh"))
	one, other := tunnelForge(t), rig.NewForge(t)
	other.Create(t, "git/acme/app", "--initial-branch=trunk")
	s := onLocal(t)
	serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{fmt.Sprintf("forges: [%s, %s]",
		forgeEntry(t, one.URL, one, one.CAFile), forgeEntry(t, other.URL+"/git", other, other.CAFile))}})
	contains(t, "the first forge's refs", s.sh(t, "git ls-remote "+one.URL+"/acme/app"), "refs/heads/main")
	contains(t, "the other's", s.sh(t, "git ls-remote "+other.URL+"/git/acme/app"), "refs/heads/trunk")
	contains(t, "gh on another host", s.sh(t, "gh api --hostname elsewhere.invalid user 2>&1 || true"), "denied by forges")
}

func TestTunnelFetchesOtherRepositoriesFromAnAllowedHost(t *testing.T) {
	t.Parallel()
	f := tunnelForge(t)
	f.Create(t, "public/lib")
	script := "git ls-remote " + f.URL + "/public/lib 2>&1 || true"
	contains(t, "git's output", serveWithForge(t, onLocal(t), f).sh(t, script), "allow_hosts")
	s := serveWithForge(t, onLocal(t), f, fmt.Sprintf("allow_hosts: [%q]", strings.TrimPrefix(f.URL, "https://")))
	contains(t, "git's output", s.sh(t, script), "refs/heads/main")
	for _, r := range f.Requests() {
		equal(t, "the credential", r.Header.Get("Authorization"), "")
	}
}

func TestTunnelReachesOnlyAllowedHosts(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("curl", "curl"), rig.Program("python3", "python3"))
	plain, secure := registry(t, false, sayPackage), registry(t, true, sayPackage)
	unlisted := registry(t, false, func(http.ResponseWriter, *http.Request) { t.Error("an unlisted host was reached") })
	allowed := fmt.Sprintf("allow_hosts: [%q, %q]", plain, secure)
	runOn(t, "docker", onDocker, func(t *testing.T, s *sandbox) {
		equal(t, "wget's output", s.sh(t, "wget -qO- http://"+plain), "package\n")
		contains(t, "wget's output", s.sh(t, "wget -qO- http://"+unlisted+" 2>&1 || true"), "denied by allow_hosts")
	}, allowed)
	runOn(t, "local", onLocal, func(t *testing.T, s *sandbox) {
		equal(t, "curl's output", s.sh(t, "curl -sSk http://"+plain+" https://"+secure), "package\npackage\n")
		for _, address := range []string{"http://" + plain, "https://" + secure} {
			// Git sends the proxy's password only when it is asked for it.
			contains(t, "git's output", s.sh(t, "git -c http.sslVerify=false ls-remote "+address+"/lib 2>&1 || true"), "is this a git repository?")
		}
		equal(t, "answers to a burst", s.sh(t, "curl -sSkZ --no-progress-meter --parallel-immediate --parallel-max 200 -H 'Connection: close' 'http://"+plain+"/[1-600]' | grep -c package"), "600\n")
		contains(t, "python's output", s.sh(t, `python3 -c 'import urllib.request as r; r.urlopen("https://`+unlisted+`")' 2>&1 || true`), "denied by allow_hosts")
		equal(t, "the sandbox's own server", s.sh(t, `python3 -c '
import http.server as h, threading, urllib.request as r
server = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
threading.Thread(target=server.handle_request, daemon=True).start()
print(r.urlopen("http://localhost:%d" % server.server_port).status)'`), "200\n")
		tools, err := s.mcpOverHTTP(t).ListTools(t.Context(), nil)
		noError(t, err)
		contains(t, "the tool's description", tools.Tools[0].Description, plain, "allow_hosts")
	}, allowed)
}

func TestTunnelKeepsOutOtherUsers(t *testing.T) {
	t.Parallel()
	host := registry(t, false, sayPackage)
	s := start(t, onSSH(t), fmt.Sprintf("allow_hosts: [%q]", host))
	proxy, err := url.Parse(strings.TrimSpace(s.sh(t, `echo "$http_proxy"`)))
	noError(t, err)
	for user, want := range map[*url.Userinfo]int{proxy.User: 200, nil: 407, url.UserPassword("sandgate", "guess"): 407} {
		transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Host, User: user}), DisableKeepAlives: true}
		answer, err := (&http.Client{Transport: transport}).Get("http://" + host)
		noError(t, err)
		noError(t, answer.Body.Close())
		equal(t, "the status", answer.StatusCode, want)
	}
}

func TestNoTunnelByDefault(t *testing.T) {
	t.Parallel()
	s := start(t, onDocker(t))
	equal(t, "variables and listeners", s.sh(t, `echo "$http_proxy$GH_TOKEN$GH_CONFIG_DIR"; tail -n +2 /proc/net/tcp`), "\n")
}

// The gateway's own proxy keeps all that is meant for github.com on this machine.
func TestTunnelToGitHub(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("gh", "gh"))
	asked := make(chan string, 100)
	proxy := registry(t, false, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusForbidden)
	})
	f, s := tunnelForge(t), onLocal(t)
	entry := strings.Replace(forgeEntry(t, "https://github.com", f, f.CAFile), "{", fmt.Sprintf("{api_url: %q, ", f.URL+"/api/v3"), 1)
	serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"forges: [" + entry + "]"}, env: []string{"HTTPS_PROXY=http://" + proxy, "NO_PROXY=localhost"}})
	equal(t, "gh's answer", s.sh(t, "git init -q && git remote add origin git@github.com:acme/app.git && "+askAPI), answerOfAPI)
	s.sh(t, "! git fetch")
	if len(asked) == 0 {
		t.Fatal("the gateway's proxy was not asked")
	}
	equal(t, "what the gateway's proxy was asked", <-asked, "CONNECT github.com:443")
}

func TestTunnelLeavesTheUsersGitAlone(t *testing.T) {
	t.Parallel()
	f := tunnelForge(t)
	s := serveWithForge(t, onDocker(t), f)
	s.put(t, "settings", "[credential]\nhelper = store --file /workspace/saved\n[http]\nproxy = "+registry(t, false, sayPackage)+"\n")
	s.sh(t, "cp settings ~/.gitconfig")
	s.sh(t, "git clone -q "+f.URL+"/acme/app && cmp settings ~/.gitconfig")
	equal(t, "the saved credentials", s.sh(t, "cat saved 2>/dev/null || true"), "")
}
