package credentials

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// RoundTrip sends the request, and returns a reply that is fit for the sandbox.
func (e *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	// With the context that ReverseProxy made, the headers of a 1xx reply would go to the sandbox unread.
	original, err := e.transport.RoundTrip(r.WithContext(e.ctx))
	if err != nil {
		return nil, err
	}
	e.event.Status = original.StatusCode
	// The copy never gets the trailers, which arrive after the body.
	reply := &http.Response{StatusCode: original.StatusCode, Header: original.Header, ContentLength: original.ContentLength, Body: original.Body}
	body, err := decompress(reply)
	if reply.StatusCode == http.StatusSwitchingProtocols {
		err = errors.New("it switched protocols")
	}
	if err != nil {
		_ = original.Body.Close()
		return nil, err
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{e.scrubber.reader(body, strings.HasPrefix(reply.Header.Get("Content-Type"), awsEventStream)), original.Body}
	for _, name := range []string{"Set-Cookie", "Accept-Ranges", "Alt-Svc"} { // A session's cookie can be as good as the token.
		reply.Header.Del(name)
	}
	e.scrubber.header(reply.Header)
	if location, err := url.Parse(reply.Header.Get("Location")); err == nil && reply.Header.Get("Location") != "" {
		reply.Header.Set("Location", e.scrubber.text(e.forSandbox(e.target.ResolveReference(location))))
	}
	return reply, nil
}

// decompress returns the plain body of reply, and makes its headers fit that.
func decompress(reply *http.Response) (body io.Reader, err error) {
	switch strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ",")) {
	case "", "identity":
		return reply.Body, nil
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(reply.Body)
	case "deflate":
		body, err = zlib.NewReader(reply.Body)
	default:
		err = errors.New("its Content-Encoding is not the gzip that was asked for, so it cannot be checked for the token")
	}
	if reply.Body == http.NoBody || errors.Is(err, io.EOF) {
		body, err = http.NoBody, nil
	}
	reply.Header.Del("Content-Encoding")
	reply.Header.Del("Content-Length")
	reply.ContentLength = -1
	return body, err
}

// forSandbox returns a redirect's target as the sandbox should see it. One below the credential's URL
// becomes relative, so that a client that follows it comes back through the base URL and is checked again.
func (e *exchange) forSandbox(location *url.URL) string {
	rest, below := strings.CutPrefix(location.RequestURI(), e.api.url.EscapedPath()+"/")
	if !below || location.Scheme != e.target.Scheme || !strings.EqualFold(location.Host, e.target.Host) {
		return location.String()
	}
	return strings.Repeat("../", strings.Count(e.path, "/")) + e.api.Name + "/" + rest
}
