package apigate

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
)

const requestHeaders = "Accept User-Agent X-GitHub-Api-Version GraphQL-Features X-GitHub-Next-Global-ID Time-Zone If-None-Match If-Modified-Since"

func newError(code fault.Code, format string, args ...any) error {
	return fault.New(code, "sandgate: "+format, args...)
}

// upstreamURL returns the URL to send c to.
func upstreamURL(f *forge.Forge, c *call) string {
	if c.route.isGraphQL() {
		return f.GraphQLURL()
	}
	return f.API.String() + c.target()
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
