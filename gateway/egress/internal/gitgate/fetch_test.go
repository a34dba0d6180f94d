package gitgate

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/rig"
)

const discovery = "/info/refs?service=git-upload-pack"

func TestClone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, options{prefix: "/git"})
	for i, clone := range []string{"-c protocol.version=0 clone", "-c protocol.version=1 clone", "clone --depth 1", "clone --filter=blob:none"} {
		equal(t, f.ok(fmt.Sprintf("git %s -q $GATE/acme/app.git %d; git -C %[2]d log -1 --format=%%s", clone, i)), "Second\n")
	}
	contains(t, f.ok("GIT_TRACE_PACKET=1 git ls-remote $GATE/acme/app"), "< version 2")
}

func TestLargeFetchRequestIsGzipped(t *testing.T) {
	t.Parallel()
	f := newFixture(t, options{})
	for i := range 30 {
		f.Git(t, app, "branch", fmt.Sprint("b", i), f.Git(t, app, "commit-tree", "-m", fmt.Sprint(i), "HEAD^{tree}"))
	}
	f.ok("git clone -q $GATE/acme/app .; git rev-parse origin/b29")
	equal(t, slices.ContainsFunc(f.Requests(), func(r rig.ForgeRequest) bool { return r.Header.Get("Content-Encoding") == "gzip" }), true)
}

func TestUnlistedRepository(t *testing.T) {
	t.Parallel()
	closed := newFixture(t, options{})
	closed.fails("git clone $GATE/public/lib", ruleRepository, "repositories", "allow_hosts")
	equal(t, len(closed.Requests()), 0)
	equal(t, closed.guard.reported(func(e forge.Event) bool { return e.Rule == ruleRepository && e.What == "public/lib" }), true)

	f := newFixture(t, options{allowPublic: true})
	f.Create(t, "public/lib")
	f.Create(t, "private/lib")
	f.fails("git clone $GATE/private/lib", "private or missing", "repositories")
	f.ok("git clone -q $GATE/public/lib .")
	f.fails("git push origin HEAD:topic", ruleRepository)
	status, _ := f.request("POST", "/public/lib/git-receive-pack", "0000")
	equal(t, status, http.StatusForbidden)
	for _, r := range f.Requests() {
		equal(t, r.Header.Get("Authorization"), "")
	}
}

func TestOnlyKnownHeadersAndQueriesPass(t *testing.T) {
	t.Parallel()
	f := newFixture(t, options{})
	status, _ := f.request("GET", "/acme/app"+discovery+"&service=git-receive-pack", "",
		"Authorization", "Basic YTpi", "Cookie", "a=b", "Sudo", "root", "X-Http-Method-Override", "POST", "Git-Protocol", "version=2")
	equal(t, status, http.StatusOK)
	equal(t, strings.Join(slices.Sorted(maps.Keys(f.Requests()[0].Header)), " "), "Accept-Encoding Authorization Git-Protocol User-Agent")
}

func TestOtherRequestsNeverLeave(t *testing.T) {
	t.Parallel()
	f := newFixture(t, options{allowPublic: true})
	for _, request := range []string{
		"GET /", "GET /acme/app/info/refs", "GET /acme/app.git/HEAD", "GET /acme/app.git/objects/info/packs", "GET /acme/app/archive/main.zip",
		"GET /acme/app/info/refs?service=git-upload-archive", "GET /acme/app/info/refs?service=lfs",
		"GET /acme/app/git-receive-pack", "PUT /acme/app/git-receive-pack", "POST /acme/app" + discovery, "POST /git-upload-pack",
		"GET /acme/.." + discovery, "GET /acme/%2e%2e" + discovery, "GET /acme/%252e" + discovery, "GET /acme//app" + discovery,
		"GET /acme/app.git.git" + discovery, "GET /acme/app%3Fx" + discovery, "GET /acme/app;x" + discovery, "GET /acme/a%5Cb" + discovery,
		"GET /acme/app/-/raw" + discovery, "GET /acme/app%0A" + discovery,
	} {
		method, path, _ := strings.Cut(request, " ")
		if status, text := f.request(method, path, ""); status != http.StatusForbidden || !strings.Contains(text, ruleProtocol) {
			t.Errorf("%s gave %d %s", request, status, text)
		}
	}
	f.fails("GIT_SMART_HTTP=0 git clone $GATE/acme/app", "dumb protocol")
	status, text := f.request("POST", "/acme/app.git/info/lfs/objects/batch", "{}")
	equal(t, status, http.StatusForbidden)
	contains(t, text, `{"message":"sandgate: denied by git_lfs: This Git LFS request cannot be read`)
	equal(t, len(f.Requests()), 0)
}

func TestRedirects(t *testing.T) {
	t.Parallel()
	f, elsewhere := newFixture(t, options{allowPublic: true}), rig.NewForge(t)
	f.Create(t, "private/lib")
	moves := map[string]string{
		"/acme/old.git/info/refs":   "/acme/app.git/info/refs",
		"/acme/given.git/info/refs": "/private/lib.git/info/refs",
		"/acme/gone.git/info/refs":  elsewhere.URL + "/acme/app.git/info/refs",
		"/acme/login.git/info/refs": "/login/" + f.Token,
	}
	f.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		to, moved := moves[r.URL.Path]
		if moved {
			http.Redirect(w, r, to+"?"+r.URL.RawQuery, http.StatusMovedPermanently)
		}
		return moved
	})
	f.ok("git clone -q $GATE/acme/old .; git push -q origin HEAD:topic")
	equal(t, f.Refs(t, app), "main=Second topic=Second")
	f.fails("git ls-remote $GATE/acme/given", "private/lib is private")
	f.fails("git ls-remote $GATE/acme/gone", ruleRedirect)
	f.fails("git ls-remote $GATE/acme/login", ruleRedirect)
	equal(t, len(elsewhere.Requests()), 0)
}

func TestFailuresNameTheirCause(t *testing.T) {
	t.Parallel()
	f := cloned(t)
	f.fails("git ls-remote $GATE/acme/missing", "has no repository acme/missing")
	f.setToken("an-expired-forge-token")
	f.fails("git fetch", "refused the gateway's token", "token_file")
	noError(t, os.Remove(f.tokenFile))
	f.fails("git fetch", "cannot read its token")
	f.setToken(f.Token)
	f.ok("git fetch")

	for _, method := range []string{"GET", "POST"} {
		for status, cause := range map[int]string{200: "smart HTTP", 401: "refused the gateway's token", 503: "503 Service Unavailable"} {
			f.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == method {
					http.Error(w, f.Token, status)
				}
				return r.Method == method
			})
			f.fails("git fetch", cause)
		}
	}
	newFixture(t, options{adjust: func(c *config.Forge) { c.CAFile = "" }}).fails("git ls-remote $GATE/acme/app", "ca_file")
}
