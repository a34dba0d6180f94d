package apigate

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	maxRedirects   = 5
	requestHeaders = "Accept User-Agent X-GitHub-Api-Version GraphQL-Features X-GitHub-Next-Global-ID Time-Zone If-None-Match If-Modified-Since"
)

func newError(code fault.Code, format string, args ...any) error {
	return fault.New(code, "sandgate: "+format, args...)
}

// upstreamURL returns the URL to send c to. On an Enterprise server, REST is at
// /api/v3 but GraphQL is at /api/graphql.
func upstreamURL(f *forge.Forge, c *call) string {
	root := f.API.String()
	if c.route.isGraphQL() && strings.HasSuffix(root, "/api/v3") {
		root = strings.TrimSuffix(root, "/v3")
	}
	return root + c.target()
}

// send makes one request over via's transport. It adds a token only if c.forge is set.
func send(ctx context.Context, via *forge.Forge, c *call, to string, from http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, c.method, to, bytes.NewReader(c.body))
	if err != nil {
		return nil, newError(fault.Internal, "cannot make a request for %s", c.route)
	}
	copyHeaders(request.Header, from, requestHeaders)
	if c.body != nil {
		request.Header.Set("Content-Type", "application/json; charset=utf-8")
	}
	if c.forge != nil {
		token, err := c.forge.Token()
		if err != nil {
			return nil, newError(fault.Internal, "the gateway cannot read its token for %s; an operator should check `forges`", via.URL)
		}
		request.Header.Set("Authorization", "token "+token)
	}
	response, err := via.Transport.RoundTrip(request)
	if err != nil {
		return nil, newError(fault.Unreachable, "no answer from %s: %v", request.URL.Host, err)
	}
	return response, nil
}

func copyHeaders(to, from http.Header, names string) {
	for name := range strings.FieldsSeq(names) {
		for _, value := range from.Values(name) {
			to.Add(name, value)
		}
	}
}

// fetch sends c and follows the redirects of a read. The client cannot be left to follow
// them: the URL of a log or an archive is a credential, and the sandbox may have no network.
func (g *gate) fetch(r *http.Request, c *call) (*http.Response, error) {
	via := cmp.Or(c.forge, g.forges[0])
	to, hop := upstreamURL(via, c), *c
	for range maxRedirects + 1 {
		response, err := send(r.Context(), via, &hop, to, r.Header)
		if err != nil || response.StatusCode/100 != 3 || response.StatusCode == http.StatusNotModified {
			return response, err
		}
		response.Body.Close()
		next, err := response.Location()
		if err != nil || !c.isRead() || next.Scheme != "https" && next.Scheme != via.API.Scheme {
			return nil, newError(fault.Unreachable, "%s answered with a redirect that the gateway does not follow; if the repository has moved, use its new name", via.API.Host)
		}
		target, inAPI := routeOf(next, via.API)
		if inAPI && hop.forge != nil && target.matches("repositories/#/**") {
			return nil, newError(fault.NotFound, "the repository has moved; use its new name, which `repositories` under `forges` must list")
		}
		if !inAPI || target.holdsSecrets() || g.forgeForRead(target) != hop.forge {
			hop.forge = nil
		}
		to = next.String()
	}
	return nil, newError(fault.Unreachable, "%s redirected more than %d times", via.API.Host, maxRedirects)
}

// routeOf returns u's route, if u is below the API's root and in normal form.
func routeOf(u, api *url.URL) (route, bool) {
	below, ok := strings.CutPrefix(u.EscapedPath(), api.EscapedPath())
	r, err := parseRoute(below)
	return r, ok && err == nil && u.Scheme == api.Scheme && u.Host == api.Host && r.String() == below
}
