// Package apigate stands between gh in a sandbox and GitHub's API. It reads
// each request, judges it, and sends upstream a new one made only of what it
// judged. Writes pass by allowlist, whatever the policy permits.
package apigate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

const (
	maxRequest = 1 << 20
	maxTarget  = 8 << 10
	// maxInFlight bounds the bodies that one sandbox holds in memory. More requests wait.
	maxInFlight = 8
)

// The ids of the gate's own refusals. No policy lifts them.
const (
	ruleWrite      = "forge_api_write"
	ruleRepository = "forge_api_repository"
	ruleSecret     = "forge_api_secret"
	ruleUnreadable = "forge_api_unreadable"
)

const allowedWrites = "Through the gateway you can open, edit and comment on pull requests and issues; leave the rest to a person."

type gate struct {
	forges []*forge.Forge
	guard  forge.Guard
	slots  chan struct{}
}

// New returns the gate for one sandbox's forges, which share one URL and of
// which there is at least one. It takes paths as gh sends them to github.com
// or to an Enterprise server.
func New(forges []*forge.Forge, guard forge.Guard) http.Handler {
	return &gate{forges: forges, guard: guard, slots: make(chan struct{}, maxInFlight)}
}

// A call is a request as it is judged and sent.
type call struct {
	guard  forge.Guard
	method string
	route  route
	query  url.Values
	body   []byte
	// forge is the entry whose token is sent, or nil for none.
	forge *forge.Forge
}

// target is the path below the API's root, with the query.
func (c *call) target() string {
	return (&url.URL{Opaque: c.route.String(), RawQuery: c.query.Encode()}).String()
}

func (c *call) reads() bool { return c.method == http.MethodGet || c.method == http.MethodHead }

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-r.Context().Done():
		return
	}
	began := time.Now()
	event := forge.Event{Kind: "api", What: brief(r.Method + " " + r.URL.EscapedPath())}
	c := &call{guard: g.guard.Begin(), method: r.Method}
	err := g.admit(c, r)
	var refused *refusal
	if errors.As(err, &refused) {
		event.Rule, event.Reason = refused.rule, refused.reason
		c.guard.Report(event)
	} else if err == nil {
		defer func() { // also when a broken download aborts the handler
			event.Duration = time.Since(began)
			c.guard.Report(event)
		}()
		err = g.relay(w, r, c, &event)
	}
	if err != nil {
		writeError(w, c, err)
	}
}

// admit fills in c from r, and returns nil if it may be sent.
func (g *gate) admit(c *call, r *http.Request) (err error) {
	if len(r.URL.RequestURI()) > maxTarget {
		return refuse(ruleUnreadable, "The URL is longer than %d KiB.", maxTarget>>10)
	}
	if c.route, err = parseRoute(r.URL.EscapedPath()); err != nil {
		return err
	}
	if c.query, err = parseQuery(r.URL.RawQuery); err != nil {
		return err
	}
	for _, name := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "Content-Encoding"} {
		if len(r.Header.Values(name)) > 0 {
			return refuse(ruleUnreadable, "The header %s is not passed on. Send the request without it.", name)
		}
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequest+1))
	switch {
	case err != nil:
		return refuse(ruleUnreadable, "The body was cut short.")
	case len(body) > maxRequest:
		return refuse(ruleUnreadable, "The body is larger than %d MiB.", maxRequest>>20)
	case c.route.isGraphQL():
		return g.admitGraphQL(r.Context(), c, body)
	case c.reads():
		return g.admitRead(c)
	}
	return g.admitWrite(c, body)
}

// ask puts c to the policy. The gate asks before it applies its own lists,
// since the policy's denials say more.
func (g *gate) ask(c *call) error {
	return c.guard.API(policy.APIRequest{Method: c.method, URL: c.target(), Body: c.body})
}

// A refusal is the gate's own denial.
type refusal struct{ rule, reason string }

func (r *refusal) Error() string { return "sandgate: denied by " + r.rule + ": " + r.reason }

func refuse(rule, format string, args ...any) error {
	return &refusal{rule, brief(fmt.Sprintf(format, args...))}
}

func unlisted(repository string) error {
	return refuse(ruleRepository, "The repository %s is not listed for this sandbox. An operator can add it to `repositories` under `forges`.", repository)
}

// brief bounds a text that holds the sandbox's words.
func brief(text string) string { return fmt.Sprintf("%.500s", text) }

// writeError answers as GitHub would, so that gh prints the text as it is.
// GraphQL's errors come with a 200.
func writeError(w http.ResponseWriter, c *call, err error) {
	type problem struct {
		Type    string `json:"type,omitempty"`
		Message string `json:"message"`
	}
	status, kind := http.StatusForbidden, "FORBIDDEN"
	var failure *fault.Error
	if errors.As(err, &failure) && failure.Code != fault.Denied && failure.Code != fault.Forbidden {
		status, kind = http.StatusBadGateway, "INTERNAL"
		if failure.Code == fault.NotFound {
			status = http.StatusNotFound
		}
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	if c.route.isGraphQL() {
		_ = json.NewEncoder(w).Encode(struct {
			Errors []problem `json:"errors"`
		}{[]problem{{kind, err.Error()}}})
		return
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(problem{Message: err.Error()})
}
