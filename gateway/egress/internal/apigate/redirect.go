package apigate

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
)

const maxRedirects = 5

// legacyArchive matches the path of an archive that GitHub names for its commit, not for its tag.
var legacyArchive = regexp.MustCompile(`^(/[^/]+/[^/]+/)legacy\.`)

func isRedirect(response *http.Response) bool {
	return response.StatusCode/100 == 3 && response.StatusCode != http.StatusNotModified
}

// fetch sends c and follows the redirects of a read, without the token. The client cannot be left to
// follow them: the URL of a log or an archive is a credential, and the sandbox may have no network.
//
// The exception is a redirect to another route of the API, as for a renamed branch, which needs the
// token. It is returned with a Location for the client, whose next request is checked like any other.
func (g *gate) fetch(r *http.Request, c *call) (response *http.Response, redirected bool, err error) {
	via := cmp.Or(c.forge, g.forges[0])
	to, hop := upstreamURL(via, c), *c
	for range maxRedirects + 1 {
		response, err := send(r.Context(), via, &hop, to, r.Header)
		if err != nil || !isRedirect(response) {
			return response, redirected, err
		}
		response.Body.Close()
		next, err := response.Location()
		if err != nil || !c.isRead() || next.Scheme != "https" && next.Scheme != via.API.Scheme {
			return nil, false, newError(fault.Unreachable, "%s answered with a redirect that the gateway does not follow; if the repository has moved, use its new name", via.API.Host)
		}
		if target, inAPI := routeOf(next, via.API); inAPI && hop.forge != nil {
			if target.matches("repositories/#/**") {
				return nil, false, newError(fault.NotFound, "the repository has moved; use its new name, which `repositories` under `forges` must list")
			}
			if next.RawQuery == "" || next.RawQuery == c.query.Encode() { // any other query may be a signature
				response.Header.Set("Location", clientURL(r, target, next.RawQuery))
				return response, false, nil
			}
		}
		if !redirected && wantsReleaseArchive(r, c) {
			next.Path = legacyArchive.ReplaceAllString(next.Path, "$1")
		}
		to, hop.forge, redirected = next.String(), nil, true
	}
	return nil, false, newError(fault.Unreachable, "%s redirected more than %d times", via.API.Host, maxRedirects)
}

// wantsReleaseArchive reports whether r comes from `gh release download --archive`. That command
// takes "legacy." out of the redirect, to get the archive that the release's web page offers.
func wantsReleaseArchive(r *http.Request, c *call) bool {
	return (c.route.matches("repos/*/*/tarball/**") || c.route.matches("repos/*/*/zipball/**")) &&
		strings.Contains(r.Header.Get("Accept"), "application/octet-stream")
}

// clientURL returns the URL by which the sender of r reaches a route. It is relative to r's host.
func clientURL(r *http.Request, to route, query string) string {
	path := to.String()
	if strings.HasPrefix(r.URL.Path, "/api/v3/") {
		path = "/api/v3" + path
	}
	return (&url.URL{Opaque: path, RawQuery: query}).String()
}

// routeOf returns u's route, if u is below the API's root and in normal form.
func routeOf(u, api *url.URL) (route, bool) {
	below, ok := strings.CutPrefix(u.EscapedPath(), api.EscapedPath())
	r, err := parseRoute(below)
	return r, ok && err == nil && u.Scheme == api.Scheme && u.Host == api.Host && r.String() == below
}
