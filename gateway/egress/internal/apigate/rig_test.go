package apigate

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/policy"
)

// guard permits all unless it has a denial, so that the gate's own lists are what is tested.
type guard struct {
	denial error
	asked  []policy.APIRequest
	events []forge.Event
}

func (g *guard) Push(policy.Push) error { return g.denial }
func (g *guard) Begin() forge.Guard     { return g }

func (g *guard) Report(e forge.Event) { g.events = append(g.events, e) }

func (g *guard) API(r policy.APIRequest) error {
	g.asked = append(g.asked, r)
	return g.denial
}

// An arrival is a request that reached a server.
type arrival struct {
	line, token, body string
	header            http.Header
}

type server struct {
	*httptest.Server
	mu       sync.Mutex
	arrivals []arrival
}

func newServer(t *testing.T, answer http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.arrivals = append(s.arrivals, arrival{r.Method + " " + r.RequestURI, strings.TrimPrefix(r.Header.Get("Authorization"), "token "), string(body), r.Header})
		s.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// take returns what has arrived since it was last called.
func (s *server) take() (arrivals []arrival) {
	s.mu.Lock()
	defer s.mu.Unlock()
	arrivals, s.arrivals = s.arrivals, nil
	return arrivals
}

type fixture struct {
	*server
	guard  *guard
	gate   http.Handler
	tokens string // the directory of the token files
}

// newFixture has an entry for each owner's repositories, whose token is OWNER-token.
func newFixture(t *testing.T, answer http.HandlerFunc, owners ...string) *fixture {
	t.Helper()
	f := &fixture{server: newServer(t, answer), guard: &guard{}, tokens: t.TempDir()}
	var forges []*forge.Forge
	for _, owner := range append([]string{"acme"}, owners...) {
		file := filepath.Join(f.tokens, owner)
		if err := os.WriteFile(file, []byte(owner+"-token"), 0o600); err != nil {
			t.Fatal(err)
		}
		entry, err := forge.New(config.Forge{URL: f.URL, APIURL: f.URL + "/api/v3", TokenFile: file, Repositories: []string{owner + "/*"}})
		if err != nil {
			t.Fatal(err)
		}
		forges = append(forges, entry)
	}
	f.gate = New(forges, f.guard)
	return f
}

// do sends a request such as "GET /user". Each header is "Name: value".
func (f *fixture) do(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("Authorization", "token placeholder")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	w := httptest.NewRecorder()
	f.gate.ServeHTTP(w, r)
	return w
}

// passes returns the one request that went upstream.
func (f *fixture) passes(t *testing.T, line, body string, headers ...string) arrival {
	t.Helper()
	w := f.do(line, body, headers...)
	arrivals := f.take()
	if len(arrivals) != 1 {
		t.Fatalf("%s %s: %d requests went upstream, and the answer was %s", line, body, len(arrivals), w.Body)
	}
	return arrivals[0]
}

func (f *fixture) refuses(t *testing.T, rule, line, body string, headers ...string) {
	t.Helper()
	f.guard.events = nil
	w := f.do(line, body, headers...)
	if sent := f.take(); len(sent) > 0 || !strings.Contains(w.Body.String(), "sandgate: denied by "+rule+": ") {
		t.Errorf("%.200s %.200s: sent %v and answered %s, want %s", line, body, sent, w.Body, rule)
	} else if len(f.guard.events) != 1 || f.guard.events[0].Rule != rule {
		t.Errorf("%.200s: reported %+v", line, f.guard.events)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
