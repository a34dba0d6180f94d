package gitgate

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/policy"
)

const app = "acme/app"

// A guard judges by merge-unlocked, and keeps what is reported.
type guard struct {
	forge.Guard
	rules *policy.Set

	mu     sync.Mutex
	events []forge.Event
}

func (g *guard) Push(p policy.Push) error {
	if v := g.rules.Push(policy.Scope{}, p); !v.Allowed {
		return &fault.Error{Code: fault.Denied, Rule: v.Rule, Message: "denied by " + v.Rule + ": " + v.Reason}
	}
	return nil
}

func (g *guard) Begin() forge.Guard { return g }

func (g *guard) Report(e forge.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.events = append(g.events, e)
}

func (g *guard) reported(match func(forge.Event) bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.events, match)
}

// A fixture is a forge that has acme/app, a gate before it, and a directory to run git in.
type fixture struct {
	*rig.Forge
	t         testing.TB
	guard     *guard
	gate, dir string
	tokenFile string
}

type options struct {
	allowPublic bool
	prefix      string // of the forge's URL
	adjust      func(*config.Forge)
}

func newFixture(t testing.TB, o options) *fixture {
	t.Helper()
	f := &fixture{Forge: rig.NewForge(t), t: t, dir: t.TempDir(), tokenFile: filepath.Join(t.TempDir(), "token")}
	f.Create(t, filepath.Join(o.prefix, app))
	f.setToken(f.Token)
	f.guard = &guard{rules: builtin(t, "merge-unlocked")}

	// The first entry's token must never be used for the second's repositories.
	other := config.Forge{URL: f.URL + o.prefix, CAFile: f.CAFile, Username: "other", Repositories: []string{"other/*"}}
	acme := config.Forge{URL: other.URL, CAFile: f.CAFile, Username: "gate", TokenFile: f.tokenFile, Repositories: []string{"acme/*"}}
	other.TokenFile = filepath.Join(t.TempDir(), "token")
	noError(t, os.WriteFile(other.TokenFile, []byte("another-forge-token"), 0o600))
	if o.adjust != nil {
		o.adjust(&acme)
	}
	var forges []*forge.Forge
	for _, settings := range []config.Forge{other, acme} {
		entry, err := forge.New(settings)
		noError(t, err)
		forges = append(forges, entry)
	}
	server := httptest.NewServer(New(forges, f.guard, o.allowPublic))
	t.Cleanup(server.Close)
	f.gate = server.URL + o.prefix
	return f
}

func builtin(t testing.TB, name string) *policy.Set {
	t.Helper()
	sources, _ := policy.Builtin(name)
	rules, err := policy.Compile(policy.Config{Sources: sources, ProtectedBranches: []string{"main", "master"}})
	noError(t, err)
	return rules
}

// cloned is a fixture whose directory is a clone, with the commit Work on top.
func cloned(t testing.TB) *fixture {
	t.Helper()
	f := newFixture(t, options{})
	f.ok("git clone -q $GATE/acme/app . && git commit -q --allow-empty -m Work")
	return f
}

func (f *fixture) setToken(token string) {
	noError(f.t, os.WriteFile(f.tokenFile, []byte(token), 0o600))
}

func (f *fixture) run(script string) (string, error) {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), "sh", "-ec", script)
	cmd.Dir = f.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir, "GATE=" + f.gate, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=Agent", "GIT_AUTHOR_EMAIL=agent@example.com", "GIT_COMMITTER_NAME=Agent", "GIT_COMMITTER_EMAIL=agent@example.com",
	}
	out, err := cmd.CombinedOutput()
	if text := string(out); strings.Contains(text, f.Token) || strings.Contains(text, "could not read Username") {
		f.t.Errorf("%s showed the token or asked for one:\n%s", script, out)
	}
	return string(out), err
}

func (f *fixture) ok(script string) string {
	f.t.Helper()
	out, err := f.run(script)
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// fails runs a script that must fail and say all the parts.
func (f *fixture) fails(script string, parts ...string) {
	f.t.Helper()
	out, err := f.run(script)
	if err == nil {
		f.t.Errorf("%s succeeded:\n%s", script, out)
	}
	contains(f.t, out, parts...)
}

// rejected runs a push that git must report as rejected by rule, with nothing sent on.
func (f *fixture) rejected(script, rule string) {
	f.t.Helper()
	before := f.Pushes()
	f.fails(script, "remote: sandgate: denied by "+rule+": ", "[remote rejected]", "(sandgate: denied by "+rule+")")
	equal(f.t, f.Pushes(), before)
}

// request sends the gate a request by hand. header has names and values in turn.
func (f *fixture) request(method, path, body string, header ...string) (int, string) {
	f.t.Helper()
	r, err := http.NewRequestWithContext(f.t.Context(), method, f.gate+path, strings.NewReader(body))
	noError(f.t, err)
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	noError(f.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	noError(f.t, err)
	return response.StatusCode, cmp.Or(response.Header.Get("Location"), string(text))
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func contains(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%s", part, got)
		}
	}
}
