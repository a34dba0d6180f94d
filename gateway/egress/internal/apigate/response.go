package apigate

import (
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	// maxResponse limits JSON responses, which are buffered. Other responses are streamed.
	maxResponse     = 16 << 20
	responseHeaders = `Content-Type Content-Disposition ETag Last-Modified Retry-After X-Poll-Interval
		X-GitHub-Media-Type X-GitHub-Request-Id X-GitHub-Enterprise-Version X-OAuth-Scopes X-Accepted-OAuth-Scopes X-GitHub-SSO
		X-RateLimit-Limit X-RateLimit-Remaining X-RateLimit-Used X-RateLimit-Reset X-RateLimit-Resource`
)

var (
	// The two token patterns cannot match inside a JSON string, where quotes are escaped.
	cloneToken = regexp.MustCompile(`("temp_clone_token"\s*:\s*)"[^"]*"`)
	urlToken   = regexp.MustCompile(`(_url"\s*:\s*"[^"?]*)\?token=[^"]*"`)
	pageLink   = regexp.MustCompile(`<([^>]*)>;\s*rel="(first|prev|next|last)"`)
)

// relay sends c upstream and copies the response to w. On an error it has written nothing.
func (g *gate) relay(w http.ResponseWriter, r *http.Request, c *call, event *forge.Event) error {
	response, redirected, err := g.fetch(r, c)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	status := response.StatusCode
	event.Status = status
	switch {
	case isRedirect(response): // fetch has checked it, and left it for the client to follow
		w.Header().Set("Location", response.Header.Get("Location"))
		w.WriteHeader(status)
		return nil
	case redirected && status >= http.StatusBadRequest: // the error page may quote the signed address
		code := fault.Unreachable
		if status == http.StatusNotFound {
			code = fault.NotFound
		}
		return newError(code, "%s, to which the forge redirected, refused the download with status %d", response.Request.URL.Host, status)
	case c.forge == nil && (status == http.StatusUnauthorized || status == http.StatusNotFound):
		return newError(fault.NotFound, "%s was not found without a token. The gateway adds its own only for the `repositories` under `forges`", c.route)
	case status == http.StatusUnauthorized: // gh would advise logging in
		return newError(fault.Unreachable, "%s refused the gateway's token; an operator should renew it", c.forge.API.Host)
	case response.Header.Get("Content-Encoding") != "":
		return newError(fault.Unreachable, "the answer is in an encoding that the gateway did not ask for")
	}
	var whole []byte
	isAsset := redirected && c.route.matches("repos/*/*/releases/assets/#")
	if !isAsset && isAPIJSON(c.route, response.Header.Get("Content-Type")) {
		if whole, err = readJSON(response.Body); err != nil {
			return err
		}
	}
	copyHeaders(w.Header(), response.Header, responseHeaders)
	if links := pageLinks(r, response.Header); links != "" && !redirected {
		w.Header().Set("Link", links)
	}
	w.WriteHeader(status)
	_, _ = w.Write(whole)
	if _, err := io.Copy(w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // otherwise a truncated download would look complete
	}
	return nil
}

// isAPIJSON reports whether a response is the API's own JSON, as opposed to a file's content.
// A file's type can be application/vnd.github.raw+json, and it must be passed on unchanged.
func isAPIJSON(r route, contentType string) bool {
	_, below, _ := r.repository()
	file := below.matches("contents/**") || below.matches("readme/**") || below.matches("git/blobs/*")
	return strings.Contains(contentType, "json") && (!file || !strings.Contains(contentType, ".raw"))
}

// readJSON reads a response and removes the short-lived tokens that GitHub
// includes for private repositories.
func readJSON(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxResponse+1))
	if err != nil {
		return nil, newError(fault.Unreachable, "the answer was cut short: %v", err)
	}
	if len(data) > maxResponse {
		return nil, newError(fault.TooLarge, "the answer is larger than %d MiB; ask for a smaller page", maxResponse>>20)
	}
	data = cloneToken.ReplaceAll(data, []byte(`$1""`))
	return urlToken.ReplaceAll(data, []byte(`$1"`)), nil
}

// pageLinks rewrites the pagination links to use the client's own URL. GitHub's links
// identify a repository by number, and the gate would not add the token to such a request.
func pageLinks(r *http.Request, from http.Header) string {
	var links []string
	for _, match := range pageLink.FindAllStringSubmatch(strings.Join(from.Values("Link"), ","), -1) {
		if page, err := url.Parse(match[1]); err == nil {
			own := url.URL{Scheme: "https", Host: r.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: page.RawQuery}
			links = append(links, "<"+own.String()+`>; rel="`+match[2]+`"`)
		}
	}
	return strings.Join(links, ", ")
}
