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
	// maxAnswer bounds JSON, which is held whole. Anything else is streamed.
	maxAnswer     = 16 << 20
	answerHeaders = `Content-Type Content-Disposition ETag Last-Modified Retry-After X-Poll-Interval
		X-GitHub-Media-Type X-GitHub-Request-Id X-GitHub-Enterprise-Version X-OAuth-Scopes X-Accepted-OAuth-Scopes
		X-RateLimit-Limit X-RateLimit-Remaining X-RateLimit-Used X-RateLimit-Reset X-RateLimit-Resource`
)

var (
	// Neither matches inside a JSON string, where a quote follows a backslash.
	cloneToken = regexp.MustCompile(`("temp_clone_token"\s*:\s*)"[^"]*"`)
	urlToken   = regexp.MustCompile(`(_url"\s*:\s*"[^"?]*)\?token=[^"]*"`)
	pageLink   = regexp.MustCompile(`<([^>]*)>;\s*rel="(first|prev|next|last)"`)
)

// relay sends c and passes the answer on. If it returns an error, it has written nothing.
func (g *gate) relay(w http.ResponseWriter, r *http.Request, c *call, event *forge.Event) error {
	response, err := g.fetch(r, c)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	status := response.StatusCode
	event.Status = status
	switch {
	case c.forge == nil && (status == http.StatusUnauthorized || status == http.StatusNotFound):
		return failure(fault.NotFound, "%s was not found without a token. The gateway adds its own only for the `repositories` under `forges`", c.route)
	case status == http.StatusUnauthorized: // gh would advise logging in
		return failure(fault.Unreachable, "%s refused the gateway's token; an operator should renew it", c.forge.API.Host)
	case response.Header.Get("Content-Encoding") != "":
		return failure(fault.Unreachable, "the answer is in an encoding that the gateway did not ask for")
	}
	var whole []byte
	if describes(c.route, response.Header.Get("Content-Type")) {
		if whole, err = readJSON(response.Body); err != nil {
			return err
		}
	}
	copyHeaders(w.Header(), response.Header, answerHeaders)
	if links := pageLinks(r, response.Header); links != "" {
		w.Header().Set("Link", links)
	}
	w.WriteHeader(status)
	_, _ = w.Write(whole)
	if _, err := io.Copy(w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // or half a download would look whole
	}
	return nil
}

// describes tells the API's own JSON from the bytes of a file, whose type can
// be application/vnd.github.raw+json and which are never altered.
func describes(r route, contentType string) bool {
	_, below, _ := r.repository()
	file := below.matches("contents/**") || below.matches("readme/**") || below.matches("git/blobs/*")
	return strings.Contains(contentType, "json") && (!file || !strings.Contains(contentType, ".raw"))
}

// readJSON returns an answer without the short-lived tokens that GitHub puts in
// those about private repositories.
func readJSON(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxAnswer+1))
	if err != nil {
		return nil, failure(fault.Unreachable, "the answer was cut short: %v", err)
	}
	if len(data) > maxAnswer {
		return nil, failure(fault.TooLarge, "the answer is larger than %d MiB; ask for a smaller page", maxAnswer>>20)
	}
	data = cloneToken.ReplaceAll(data, []byte(`$1""`))
	return urlToken.ReplaceAll(data, []byte(`$1"`)), nil
}

// pageLinks points the other pages at the address that the client used. GitHub's
// own links name a repository by its number, which gets no token.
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
