package credentials

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

var (
	// ambiguousPath matches a decoded path that some server would take for another: one with a dot
	// segment, an empty segment, a backslash, a control character or a second layer of encoding.
	ambiguousPath = regexp.MustCompile(`/ *\.\.? *(/|;|$)|/[/;]|[\\\x00-\x1f\x7f]|%(?i:2e|2f|5c|25)`)
	encodedSlash  = strings.NewReplacer("%2F", "%252F", "%2f", "%252F")

	// methodParameters have some servers act on another method than the request's.
	methodParameters = []string{"_method", "$httpmethod", "x-http-method-override"}

	droppedHeaders = []string{
		// The sandbox's own login.
		"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key",
		// These can have a server act on another route than the one that was checked.
		"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url", "X-Original-Uri",
		"X-Forwarded-Uri", "X-Forwarded-Prefix", "X-Forwarded-Server", "X-Host",
		// These would give a reply in which the token cannot be found.
		"Range", "If-Range", "Upgrade", "Connection", "Te", "Accept-Charset",
		// This may hold the base URL, and so the tunnel's password.
		"Referer",
	}
)

// target returns where a request for an escaped path below the base URL goes. Its error ends a sentence that begins with the request.
func (a api) target(method, path, query string) (*url.URL, error) {
	if prefix := a.url.EscapedPath(); a.IsNPM() && strings.HasPrefix(path, prefix+"/") {
		path = strings.TrimPrefix(path, prefix) // npm puts a tarball's whole path after the base URL.
	}
	decoded, err := url.PathUnescape(path)
	if err != nil || ambiguousPath.MatchString(decoded) {
		return nil, errors.New("has a path that servers read in different ways, such as one with .., // or a backslash")
	}
	// Servers disagree on whether %2F divides a path, so the route must be allowed either way.
	undivided, _ := url.PathUnescape(encodedSlash.Replace(path))
	if method == http.MethodConnect || !a.Allows(method, cmp.Or(decoded, "/")) || undivided != decoded && !a.Allows(method, undivided) {
		return nil, fmt.Errorf("is not a route of the credential %s; the operator can add it to that credential's allow", a.Name)
	}
	var kept []string
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if name, _ = url.QueryUnescape(name); slices.Contains(methodParameters, strings.ToLower(name)) {
			return nil, fmt.Errorf("names another method in its query, with %s", name)
		}
		if value != wire.PlaceholderToken {
			kept = append(kept, parameter)
		}
	}
	return &url.URL{
		Scheme: a.url.Scheme, Host: a.url.Host, Path: a.url.Path + decoded, RawPath: a.url.EscapedPath() + path, RawQuery: strings.Join(kept, "&"),
	}, nil
}

// rewrite addresses the request to the API, with the token in place of any login of the sandbox's.
func (e *exchange) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL, r.Out.Host, r.Out.Trailer = e.target, "", nil
	isPlaceholder := func(value string) bool { return strings.Contains(value, wire.PlaceholderToken) }
	for name, values := range r.Out.Header {
		// Some servers read an underscore in a name as a hyphen.
		if slices.Contains(droppedHeaders, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))) || slices.ContainsFunc(values, isPlaceholder) {
			delete(r.Out.Header, name)
		}
	}
	r.Out.Header.Set("Accept-Encoding", "gzip")
	r.Out.Header.Set(e.api.HeaderFor(e.token))
}
