// Package apigate is the proxy between gh in a sandbox and GitHub's API. It parses and
// checks each request, then builds a new one from only the checked parts and sends
// that upstream. A write must be on the gate's allowlist, whatever the policy permits.
package apigate

import (
	"context"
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
	maxURL     = 8 << 10
	// maxInFlight limits one sandbox's concurrent requests, and so its memory. Others wait.
	maxInFlight = 8
)

// The rule ids of the gate's own refusals. No policy can override them.
const (
	ruleWrite      = "forge_api_write"
	ruleRepository = "forge_api_repository"
	ruleSecret     = "forge_api_secret"
	ruleUnreadable = "forge_api_unreadable"
)

const allowedWrites = "Through the gateway you can open, edit, comment on and react to pull requests and issues; leave the rest to a person."

type gate struct {
	forges []*forge.Forge
	guard  forge.Guard
	slots  chan struct{}
}

// New returns the API gate of one sandbox. There must be at least one forge, and all must share
// a URL. The gate accepts the paths that gh sends to github.com or to an Enterprise server.
func New(forges []*forge.Forge, guard forge.Guard) http.Handler {
	return &gate{forges: forges, guard: guard, slots: make(chan struct{}, maxInFlight)}
}

// A call is a parsed request. The same value is checked and then sent upstream.
type call struct {
	guard  forge.Guard
	method string
	route  route
	query  url.Values
	body   []byte
	// forge supplies the token. If it is nil, the request is sent without one.
	forge *forge.Forge
	// perform is set for a request that is never sent upstream, because the gateway
	// carries it out itself. It returns the JSON to answer with, or nil for no content.
	perform func(context.Context) (object, error)
}

// target is the path below the API's root, with the query.
func (c *call) target() string {
	return (&url.URL{Opaque: c.route.String(), RawQuery: c.query.Encode()}).String()
}

func (c *call) isRead() bool { return c.method == http.MethodGet || c.method == http.MethodHead }

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-r.Context().Done():
		return
	}
	start := time.Now()
	event := forge.Event{Kind: "api", What: truncate(r.Method + " " + r.URL.EscapedPath())}
	c := &call{guard: g.guard.Begin(), method: r.Method}
	ask := forge.PostponeApproval(c.guard, g.forges[0])
	err := g.admit(c, r)
	if err == nil {
		err = ask(r.Context())
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		event.Rule, event.Reason = refused.rule, refused.reason
		c.guard.Report(event)
	} else if err == nil {
		defer func() { // also when a broken download aborts the handler
			event.Duration = time.Since(start)
			c.guard.Report(event)
		}()
		if c.perform != nil {
			err = answerItself(w, r, c, &event)
		} else {
			err = g.relay(w, r, c, &event)
		}
	}
	if err != nil {
		writeError(w, c, err)
	}
}

// answerItself runs c.perform and writes its answer. On an error it has written nothing.
func answerItself(w http.ResponseWriter, r *http.Request, c *call, event *forge.Event) error {
	answer, err := c.perform(r.Context())
	if refused, ok := errors.AsType[*refusal](err); ok {
		event.Rule, event.Reason = refused.rule, refused.reason
	}
	switch {
	case err != nil:
		event.Status = statusOf(err)
	case answer == nil:
		event.Status = http.StatusNoContent
		w.WriteHeader(event.Status)
	default:
		event.Status = http.StatusOK
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		_ = json.NewEncoder(w).Encode(answer)
	}
	return err
}

// admit parses r into c, and returns an error unless the request may be sent.
func (g *gate) admit(c *call, r *http.Request) (err error) {
	if len(r.URL.RequestURI()) > maxURL {
		return refuse(ruleUnreadable, "The URL is longer than %d KiB.", maxURL>>10)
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
	case c.isRead():
		return g.admitRead(c)
	}
	return g.admitWrite(c, body)
}

// checkPolicy asks the sandbox's policy about c. Callers do this before they
// apply the gate's allowlists, because the policy's denials are more informative.
func (g *gate) checkPolicy(c *call) error {
	return c.guard.API(policy.APIRequest{Method: c.method, URL: c.target(), Body: c.body})
}

// A refusal is a denial by the gate itself, not by the policy.
type refusal struct{ rule, reason string }

func (r *refusal) Error() string { return "sandgate: denied by " + r.rule + ": " + r.reason }

func refuse(rule, format string, args ...any) error {
	return &refusal{rule, truncate(fmt.Sprintf(format, args...))}
}

func refuseUnlisted(repository string) error {
	return refuse(ruleRepository, "The repository %s is not listed for this sandbox. An operator can add it to `repositories` under `forges`.", repository)
}

// truncate limits the length of a message that quotes input from the sandbox.
func truncate(text string) string { return fmt.Sprintf("%.500s", text) }

// writeError writes err in GitHub's format, so that gh prints its text
// unchanged. As on GitHub, a GraphQL error has status 200.
func writeError(w http.ResponseWriter, c *call, err error) {
	type problem struct {
		Type    string `json:"type,omitempty"`
		Message string `json:"message"`
	}
	status, kind := statusOf(err), "INTERNAL"
	if status == http.StatusForbidden {
		kind = "FORBIDDEN"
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

func statusOf(err error) int {
	switch failure, ok := errors.AsType[*fault.Error](err); {
	case !ok || failure.ByRule() || failure.Code == fault.Forbidden:
		return http.StatusForbidden
	case failure.Code == fault.NotFound:
		return http.StatusNotFound
	}
	return http.StatusBadGateway
}
