package credentials

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

const token = "sk-Test/4f9+Qz81xLm0="

var hidden = strings.Repeat("*", len(token))

type guard struct {
	refusal error
	events  chan forge.Event
}

func (g *guard) Credential(string, string, bool) error { return g.refusal }
func (g *guard) Report(e forge.Event)                  { g.events <- e }

// A fixture is the handler in front of an API, whose /v1 is allowed.
type fixture struct {
	guard
	t *testing.T
	// base is the sandbox's base URL, and api is the real one's origin.
	base, api string
}

func newFixture(t *testing.T, serve http.HandlerFunc) *fixture {
	t.Setenv("TEST_TOKEN", token)
	upstream := httptest.NewServer(serve)
	t.Cleanup(upstream.Close)
	f := &fixture{guard: guard{events: make(chan forge.Event, 100)}, t: t, api: upstream.URL}
	handler, err := New([]config.Credential{{
		Name: "billing", URL: upstream.URL + "/api", Header: "X-Token: {token}", TokenEnv: "TEST_TOKEN", Allow: []string{"* /v1/**", "GET /items/*"},
	}}, func() Guard { return &f.guard })
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewServer(handler)
	t.Cleanup(front.Close)
	f.base = front.URL + "/billing"
	return f
}

// open sends a request with headers of the form "Name: value", and follows no redirect.
func (f *fixture) open(method, path string, headers ...string) *http.Response {
	f.t.Helper()
	informational := &httptrace.ClientTrace{Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
		return fmt.Errorf("got %d with %v", status, header)
	}}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(f.t.Context(), informational), method, f.base+path, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	transport := &http.Transport{DisableCompression: true, ResponseHeaderTimeout: time.Minute}
	f.t.Cleanup(transport.CloseIdleConnections)
	response, err := transport.RoundTrip(request)
	if err != nil {
		f.t.Fatal(err)
	}
	return response
}

// A reply is a response that has been read to its end.
type reply struct {
	status          int
	header, trailer http.Header
	body            string
}

func (f *fixture) do(method, path string, headers ...string) reply {
	f.t.Helper()
	response := f.open(method, path, headers...)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		f.t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, response.Trailer, string(body)}
}

func TestRefusedRequestsAreNotSent(t *testing.T) {
	f := newFixture(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the API got %s %s", r.Method, r.RequestURI) })
	for _, request := range []string{
		"GET ", "GET /", "GET /keys", "GET /v1x", "POST /items/a", "GET /items/a/b", "GET /items/a%2Fb", "GET /v1%2Fa", "GET x/v1/a",
		"GET /v1/../keys", "GET /v1/..", "GET /v1/./a", "GET /v1/%2e%2E/keys", "GET /v1/..%2fkeys", "GET /v1/%252e%252e/keys",
		"GET /v1/..;/keys", "GET /v1/..%20/keys", "GET /v1/..%5ckeys", "GET //v1/a", "GET /v1//a", "GET /v1/;/a", "GET /v1/a%00", "GET /v1/a%0d%0aX:y",
		"GET /items/a?_method=DELETE", "GET /items/a?%24httpMethod=DELETE", "CONNECT /v1/a",
	} {
		method, path, _ := strings.Cut(request, " ")
		got := f.do(method, path)
		if event := <-f.events; got.status != http.StatusForbidden || !strings.Contains(got.body, rule) || event.Rule != rule {
			t.Errorf("%s gave %+v, and reported %+v", request, got, event)
		}
	}
	if got := f.do("GET", "/v1/a", "Connection: Upgrade", "Upgrade: websocket"); got.status != http.StatusUpgradeRequired {
		t.Errorf("a WebSocket gave %+v", got)
	}
}

func TestNothingIsSentUnrecorded(t *testing.T) {
	f := newFixture(t, func(http.ResponseWriter, *http.Request) { t.Error("the API got the request") })
	f.refusal = errors.New("the disk is full")
	if got := f.do("POST", "/v1/a"); got.status != http.StatusServiceUnavailable {
		t.Errorf("got %+v", got)
	}
}

func TestRequestAsTheAPIGetsIt(t *testing.T) {
	requests := make(chan *http.Request, 1)
	f := newFixture(t, func(_ http.ResponseWriter, r *http.Request) { requests <- r })
	f.do("GET", "/v1/a%2Fb%20c?key="+wire.PlaceholderToken+"&q=a;b&key=mine",
		"Host: other.invalid", "X-Token: mine", "Connection: X-Token, Upgrade", "Upgrade: h2c", "Authorization: Bearer mine", "X-Other: "+wire.PlaceholderToken,
		"X-HTTP-Method-Override: DELETE", "X_Original_URL: /keys", "X-Forwarded-Host: other.invalid", "Range: bytes=0-3", "Accept-Encoding: br", "X-Kept: 1")
	r := <-requests
	r.Header.Del("User-Agent")
	got := fmt.Sprint("http://", r.Host, r.RequestURI, " ", r.Header)
	if want := f.api + "/api/v1/a%2Fb%20c?q=a;b&key=mine map[Accept-Encoding:[gzip] X-Kept:[1] X-Token:[" + token + "]]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if event := <-f.events; event.What != "GET /v1/a%2Fb%20c" || event.Op != "billing" || event.Status != http.StatusOK {
		t.Errorf("reported %+v", event)
	}
}

func TestRedirectsAreLeftToTheClient(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the gateway followed a redirect") }))
	defer other.Close()
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	asked, _ := url.Parse(f.base + "/v1/a/b")
	for to, want := range map[string]string{
		other.URL + "/api/x": other.URL + "/api/x", other.URL + "/?t=" + token: other.URL + "/?t=" + hidden,
		"/outside": f.api + "/outside", "/api/keys?a=1": f.base + "/keys?a=1", f.api + "/api/v1/c": f.base + "/v1/c", "c": f.base + "/v1/a/c",
	} {
		got := f.do("GET", "/v1/a/b?to="+url.QueryEscape(to))
		if next, err := asked.Parse(got.header.Get("Location")); err != nil || got.status != http.StatusTemporaryRedirect || next.String() != want {
			t.Errorf("a redirect to %s leads to %v (%v), want %s", to, next, err, want)
		}
	}
}

func TestEchoInHeaders(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Echo", "got "+token)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Set-Cookie", "session=1")
		w.Header().Set("Trailer", "X-Late")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, "bad key "+token)
		w.Header().Set("X-Late", token)
	})
	got := f.do("GET", "/v1/a")
	if got.status != http.StatusUnauthorized || got.body != "bad key "+hidden || got.header.Get("X-Echo") != "got "+hidden ||
		len(got.trailer) > 0 || got.header.Get("Set-Cookie") != "" {
		t.Errorf("got %+v", got)
	}
}

func TestEchoInACompressedBody(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Encoding"] = r.URL.Query()["as"]
		var body io.WriteCloser = gzip.NewWriter(w)
		if r.URL.Query().Get("as") == "deflate" {
			body = zlib.NewWriter(w)
		}
		_, _ = io.WriteString(body, "bad key "+token)
		_ = body.Close()
	})
	for _, encoding := range []string{"gzip", "GZIP", "deflate"} {
		if got := f.do("GET", "/v1/a?as="+encoding); got.body != "bad key "+hidden || got.header.Get("Content-Encoding") != "" {
			t.Errorf("%s gave %+v", encoding, got)
		}
		if got := f.do("HEAD", "/v1/a?as="+encoding); got.status != http.StatusOK {
			t.Errorf("HEAD with %s gave %+v", encoding, got)
		}
	}
	for _, encoding := range []string{"br", "gzip&as=gzip"} {
		if got := f.do("GET", "/v1/a?as="+encoding); got.status != http.StatusBadGateway || !strings.Contains(got.body, "Content-Encoding") {
			t.Errorf("%s gave %+v", encoding, got)
		}
	}
}

func TestEchoInAMalformedReply(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, token+"\r\n\r\n")
			_ = conn.Close()
		}
	})
	got := f.do("GET", "/v1/a")
	if event := <-f.events; got.status != http.StatusBadGateway || event.Reason == "" || strings.Contains(got.body+event.Reason, token) {
		t.Errorf("got %+v, and reported %+v", got, event)
	}
}

func TestEventsPassAtOnce(t *testing.T) {
	for _, encoding := range []string{"identity", "gzip"} {
		t.Run(encoding, func(t *testing.T) {
			parts, left := make(chan string), make(chan struct{})
			f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Encoding", encoding)
				var body io.Writer = w
				zipped := gzip.NewWriter(w)
				if encoding == "gzip" {
					body = zipped
				}
				for {
					if encoding == "gzip" {
						_ = zipped.Flush()
					}
					_ = http.NewResponseController(w).Flush()
					select {
					case part := <-parts:
						_, _ = io.WriteString(body, part)
					case <-r.Context().Done():
						close(left)
						return
					}
				}
			})
			response := f.open("POST", "/v1/stream")
			defer time.AfterFunc(time.Minute, func() { _ = response.Body.Close() }).Stop()
			lines := bufio.NewReader(response.Body)
			// Each part is sent only once the line before it has arrived.
			for _, step := range [][2]string{{"data: 1\n", "data: 1\n"}, {"data: 2\ndata: " + token[:9], "data: 2\n"}, {token[9:] + "\n", "data: " + hidden + "\n"}} {
				parts <- step[0]
				if got, err := lines.ReadString('\n'); got != step[1] {
					t.Fatalf("got %q, %v, want %q", got, err, step[1])
				}
			}
			_ = response.Body.Close()
			<-left
			if event := <-f.events; event.Status != http.StatusOK {
				t.Errorf("reported %+v", event)
			}
		})
	}
}
