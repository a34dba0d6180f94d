package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// A consoleClient makes the requests of a browser without one, and follows no redirect.
type consoleClient struct {
	gateway *gateway
	cookie  *http.Cookie
	key     string
}

var keyOnPage = regexp.MustCompile(`data-key="(\w+)"`)

// signIn sends the sign-in form with a client's token.
func (g *gateway) signIn(t testing.TB, client string) consoleClient {
	t.Helper()
	resp, page := consoleClient{gateway: g}.fetch(t, "POST", "/ui/sign-in", url.Values{"token": {g.token(t, client) + "\r\n"}})
	key := keyOnPage.FindStringSubmatch(page)
	if key == nil || len(resp.Cookies()) != 1 {
		t.Fatalf("signing in gave %s: %s", resp.Status, page)
	}
	return consoleClient{g, resp.Cookies()[0], key[1]}
}

// request takes headers as names and values in turn.
func (v consoleClient) request(t testing.TB, method, path string, form url.Values, headers ...string) *http.Request {
	t.Helper()
	req := v.gateway.newRequest(t, "", method, path, strings.NewReader(form.Encode()))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	if v.cookie != nil {
		req.AddCookie(v.cookie)
	}
	return req
}

// fetch returns a response, and its whole body.
func (v consoleClient) fetch(t testing.TB, method, path string, form url.Values, headers ...string) (http.Response, string) {
	t.Helper()
	resp, err := http.DefaultTransport.RoundTrip(v.request(t, method, path, form, headers...))
	noError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	noError(t, err)
	return *resp, string(body)
}

func (v consoleClient) status(t testing.TB, method, path string, form url.Values, headers ...string) int {
	t.Helper()
	resp, _ := v.fetch(t, method, path, form, headers...)
	return resp.StatusCode
}

func (v consoleClient) isSignedIn(t testing.TB) bool {
	t.Helper()
	return v.status(t, "GET", "/ui/", nil) == http.StatusOK
}

// openStream opens the console's event stream, and returns a function that waits for the gateway to end it.
func (v consoleClient) openStream(t testing.TB) (awaitEnd func()) {
	t.Helper()
	resp, err := http.DefaultTransport.RoundTrip(v.request(t, "GET", "/ui/events", nil))
	noError(t, err)
	t.Cleanup(func() { _ = resp.Body.Close() })
	equal(t, "the stream's status", resp.StatusCode, http.StatusOK)
	return func() {
		t.Helper()
		_, err := io.Copy(io.Discard, resp.Body)
		noError(t, err)
	}
}

func TestConsoleSignIn(t *testing.T) {
	t.Parallel()
	g, other := start(t, onLocal(t)).gateway, start(t, onLocal(t)).gateway
	contains(t, "what serve printed", g.printed(), g.url+"/ui/", "sandgate console --config "+g.config)

	for _, v := range []viewport{desktop, phone} {
		t.Run(v.name, func(t *testing.T) {
			b := g.newTab(t, v)
			b.expectErrors("status of 401", "status of 403")
			b.open("/ui/?from=notification")
			b.check("sign-in")
			for token, problem := range map[string]string{"wrong": "has this token", g.token(t, "agent"): "operator"} {
				b.open("/ui/?from=notification")
				b.fill("[name=token]", token)
				b.press("Sign in")
				contains(t, "the problem", b.text(".notice.bad"), problem)
			}
			b.check("sign-in-refused")
			b.fill("[name=token]", g.token(t, "operator"))
			b.press("Sign in")
			b.await(`location.pathname + location.search == "/ui/?from=notification"`)
			equal(t, "the cookies that a script sees", b.eval("document.cookie"), "")

			link := strings.TrimSpace(other.cli(t, "console"))
			b.open(link)
			b.sees("Sign out")
			b.open("/ui/")
			b.press("Sign out") // The other gateway has taken neither the cookie's place nor the key's.
			b.sees("Sign in to the console")
			b.open("/ui/")
			b.sees("Sign in to the console")

			b.open(link)
			b.sees("has been used or has expired")
			for _, op := range []string{"sign_in", "sign_out"} {
				g.hasRecorded(t, recordLine{Op: op, Client: "operator", Door: "console"})
			}
		})
	}

	t.Run("the link is opened from a terminal", func(t *testing.T) {
		bin := t.TempDir()
		noError(t, os.Chmod(writeFile(t, filepath.Join(bin, "xdg-open"), "#!/bin/sh\necho \"$1\" >\"$0.link\"\n"), 0o700))
		cmd := g.command(t, "console")
		cmd.Env = append(cmd.Env, "PATH="+bin, "DISPLAY=:0")
		onConsole(t, cmd).exits(t, 0)
		eventually(t, "the browser is given the link", func() bool {
			link, _ := os.ReadFile(filepath.Join(bin, "xdg-open.link"))
			return strings.HasPrefix(string(link), g.url+"/ui/sign-in#code=")
		})
	})

	t.Run("a page on another port", func(t *testing.T) {
		b := g.console(t, desktop)
		b.expectErrors("frame-ancestors", "status of 403")
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `<!doctype html><iframe src="%s/ui/"></iframe><form method="post" action="%[1]s/ui/sign-out"><button>Go</button></form>`, g.url)
		}))
		defer site.Close()
		b.open(site.URL)
		equal(t, "what the page finds in storage", b.eval("localStorage.length"), "0")
		b.press("Go")
		b.sees("came from another site")
		b.open("/ui/")
		b.sees("Sign out")
	})
}

func TestConsoleGuards(t *testing.T) {
	t.Parallel()
	g := serve(t, setup{sandboxes: []*sandbox{onLocal(t)}, listen: []string{"allowed_origins: ['https://gate.example']"}})
	v, stranger := g.signIn(t, "operator"), consoleClient{gateway: g}
	withKey := url.Values{"sign_in_key": {v.key}}
	if c := v.cookie; !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.MaxAge <= 0 || c.MaxAge > 24*60*60 {
		t.Errorf("the cookie is %s", c)
	}

	resp, page := v.fetch(t, "GET", "/ui/", nil)
	contains(t, "the policy", resp.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	for _, text := range []string{page, g.read("state/sign-ins.json"), g.recordText(), g.log()} {
		lacks(t, "a page or a file", text, v.key)
		lacks(t, "a page or a file", text, v.cookie.Value)
	}

	for _, c := range []struct {
		what      string
		got, want int
	}{
		{"a page with no cookie", stranger.status(t, "GET", "/ui/record", nil), 303},
		{"a stream with no cookie", stranger.status(t, "GET", "/ui/events", nil, "Accept", "text/event-stream"), 401},
		{"the key alone", stranger.status(t, "POST", "/ui/sign-out", withKey), 401},
		{"the cookie alone", v.status(t, "POST", "/ui/sign-out", nil), 401},
		{"another sign-in's key", g.signIn(t, "operator").status(t, "POST", "/ui/sign-out", withKey), 401},
		{"the cookie at the API", v.status(t, "GET", "/v1/sandboxes", nil), 401},
		{"the cookie as a token", v.status(t, "GET", "/v1/sandboxes", nil, "Authorization", "Bearer "+v.cookie.Value), 401},
		{"the cookie as a link", v.status(t, "POST", "/ui/sign-in", url.Values{"code": {v.cookie.Value}}), 401},
		{"a form from another port", v.status(t, "POST", "/ui/sign-out", withKey, "Sec-Fetch-Site", "same-site"), 403},
		{"a form from another origin", v.status(t, "POST", "/ui/sign-out", withKey, "Origin", "http://other.example"), 403},
		{"a frame", v.status(t, "GET", "/ui/", nil, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"), 403},
		{"a link from another site", v.status(t, "GET", "/ui/", nil, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"), 200},
		{"an unknown host name", stranger.status(t, "GET", "/ui/sign-in", nil, "Host", "other.example:7420"), 421},
		{"a listed host name", stranger.status(t, "GET", "/ui/sign-in", nil, "Host", "Gate.example"), 200},
		{"localhost", stranger.status(t, "GET", "/ui/sign-in", nil, "Host", "localhost:7420"), 200},
		{"an IPv6 address", stranger.status(t, "GET", "/ui/sign-in", nil, "Host", "[::1]:7420"), 200},
		{"a link for an agent", g.request(t, "agent", "POST", "/v1/console/links", nil).status, 403},
	} {
		equal(t, "the status of "+c.what, c.got, c.want)
	}
	for _, next := range []string{"//other.example/ui/", "https://other.example/ui/", "/ui/../v1/sandboxes", `/ui/..\v1`, "javascript:1"} {
		_, page := stranger.fetch(t, "GET", "/ui/sign-in?next="+url.QueryEscape(next), nil)
		if !regexp.MustCompile(`name="next" value="/ui/(\.\.%5Cv1)?"`).MatchString(page) {
			t.Errorf("signing in would lead out of the console, to %s", next)
		}
	}

	awaitEnd := v.openStream(t)
	equal(t, "the status of signing out", v.status(t, "POST", "/ui/sign-out", withKey), 303)
	awaitEnd()
	equal(t, "signed in with a copy of the old cookie", v.isSignedIn(t), false)
}

func TestConsoleSignInEndsWithTheToken(t *testing.T) {
	t.Parallel()
	const second = "{name: second, operator: true}"
	g := serve(t, setup{sandboxes: []*sandbox{onLocal(t)}, clients: []string{second, "{name: third, operator: true}"}})
	stays, demoted, replaced := g.signIn(t, "operator"), g.signIn(t, "second"), g.signIn(t, "third")
	link := strings.TrimSpace(g.cli(t, "console", "--client", "third"))
	streams := []func(){demoted.openStream(t), replaced.openStream(t)}

	config, token := g.read("sandgate.yaml"), g.token(t, "third")
	writeFile(t, g.config, strings.Replace(config, second, "{name: second, sandboxes: ['*']}", 1))
	noError(t, os.Remove(g.state("tokens/third")))
	g.request(t, "operator", "POST", "/v1/reload", nil).ok(t)
	for _, awaitEnd := range streams {
		awaitEnd()
	}
	_, code, _ := strings.Cut(link, "#code=")
	equal(t, "the status of the old token's link", replaced.status(t, "POST", "/ui/sign-in", url.Values{"code": {code}}), 401)

	// Neither a restart nor the old settings bring an ended sign-in back.
	g.stop(t, syscall.SIGKILL)
	writeFile(t, g.config, config)
	writeFile(t, g.state("tokens/third"), token)
	g.launch(t)
	for name, v := range map[string]consoleClient{"operator": stays, "second": demoted, "third": replaced} {
		v.cookie.Name = g.signIn(t, "operator").cookie.Name // The port is new.
		equal(t, name+" is signed in", v.isSignedIn(t), name == "operator")
	}
}
