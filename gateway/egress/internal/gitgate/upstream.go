package gitgate

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
)

// userAgent must start with git/, or some forges will not speak git's protocol.
const userAgent = "git/2 (sandgate)"

var errToken = errors.New("the gateway cannot read the forge's token")

// A statusError is a response with the wrong status or content type. It omits
// the body, which could echo the token.
type statusError struct {
	status   int
	location *url.URL // nil unless it is a redirect
}

func newStatusError(response *http.Response) *statusError {
	bad := &statusError{status: response.StatusCode}
	if response.StatusCode/100 == 3 {
		bad.location, _ = response.Location()
	}
	return bad
}

func (a *statusError) Error() string { return fmt.Sprintf("HTTP status %d", a.status) }

// send makes a request to the forge: the service's discovery GET if body is nil,
// or else its POST. A length of -1 means unknown. Redirects are not followed.
func (x *exchange) send(ctx context.Context, s service, header http.Header, body io.Reader, length int64) (*http.Response, error) {
	address := x.forge.URL.String() + "/" + x.repository
	if x.listed || x.dotGit {
		address += ".git"
	}
	method, rest, want := http.MethodGet, "/info/refs?service=", s.mediaType("advertisement")
	if body != nil {
		method, rest, want = http.MethodPost, "/", s.mediaType("result")
		header.Set("Content-Type", s.mediaType("request"))
		header.Set("Accept", want)
	}
	header.Set("User-Agent", userAgent)
	request, err := http.NewRequestWithContext(ctx, method, address+rest+string(s), body)
	if err != nil {
		return nil, err
	}
	request.Header, request.ContentLength = header, length
	if err := x.authorize(request); err != nil {
		return nil, err
	}
	response, err := x.forge.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if got, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); response.StatusCode == http.StatusOK && got == want {
		return response, nil
	}
	_ = response.Body.Close()
	return nil, newStatusError(response)
}

// authorize adds the forge's token to a request, if the repository is listed.
func (x *exchange) authorize(request *http.Request) error {
	if !x.listed {
		return nil
	}
	token, err := x.forge.Token()
	if err != nil {
		return fmt.Errorf("%w: %w", errToken, err)
	}
	request.SetBasicAuth(x.forge.Username, token)
	return nil
}

// headers returns a copy of the named headers of git's request.
func (x *exchange) headers(names ...string) http.Header {
	header := http.Header{}
	for _, name := range names {
		if value := x.r.Header.Get(name); value != "" {
			header.Set(name, value)
		}
	}
	return header
}

// relay streams a response to git unbuffered, so that progress and keep-alives arrive at once.
// If read is not nil, it first sees as much of the response as it wants.
func (x *exchange) relay(response *http.Response, read func(io.Reader)) {
	defer response.Body.Close()
	x.w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	x.w.Header().Set("Cache-Control", "no-cache")
	x.w.WriteHeader(response.StatusCode)
	body := &stickyReader{from: response.Body}
	if read != nil {
		read(io.TeeReader(body, flusher{x.w}))
	}
	if _, err := io.Copy(flusher{x.w}, body); err != nil {
		x.report(forge.Event{Status: response.StatusCode, Reason: "the answer was cut short: " + err.Error()})
		// Abort the connection, or a truncated response would look complete.
		panic(http.ErrAbortHandler)
	}
}

// A stickyReader repeats its first error, so that a later reader of the same stream meets it too.
type stickyReader struct {
	from io.Reader
	err  error
}

func (r *stickyReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.from.Read(p)
	}
	return n, r.err
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	_ = http.NewResponseController(f.w).Flush()
	return n, err
}

// movedTo returns the URL to redirect git to if err is a redirect to another repository on
// this forge, as after a rename. The URL is relative, so that git keeps using the tunnel.
func (x *exchange) movedTo(err error) (string, bool) {
	bad, ok := errors.AsType[*statusError](err)
	if !ok || bad.location == nil || bad.location.Scheme != x.forge.URL.Scheme || !strings.EqualFold(bad.location.Host, x.forge.URL.Host) {
		return "", false
	}
	to, err := readRoute(&http.Request{Method: http.MethodGet, URL: bad.location}, x.forge.URL.Path)
	if err != nil || !to.discovery {
		return "", false
	}
	if to.dotGit {
		to.repository += ".git"
	}
	up := strings.Repeat("../", strings.Count(x.repository, "/")+2)
	return up + to.repository + "/info/refs?service=" + string(x.service), true
}

// reportUpstreamError records why a request to the forge failed, and returns an
// error that is safe to show to the sandbox.
func (x *exchange) reportUpstreamError(err error) *fault.Error {
	host := x.forge.URL.Host
	event := forge.Event{Reason: err.Error()}
	failure := fault.New(fault.Unreachable, "the gateway got no answer from %s; its log has the cause", host)
	if bad, ok := errors.AsType[*statusError](err); ok {
		if bad.location != nil {
			return x.refuse(ruleRedirect, "%s redirects %s to %.200q, which the gateway does not follow. Use the repository's present URL.", host, x.repository, bad.location.Host)
		}
		event.Status, failure = bad.status, x.describeStatus(bad.status)
	} else if errors.Is(err, errToken) {
		failure = fault.New(fault.Unreachable, "the gateway cannot read its token for %s; the operator should check token_env or token_file", host)
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		failure = fault.New(fault.Unreachable, "the gateway does not trust the certificate of %s; the operator can set the forge's ca_file", host)
	} else if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		failure = fault.New(fault.Unreachable, "the gateway cannot connect to %s; its log has the cause", host)
	}
	x.report(event)
	return failure
}

func (x *exchange) describeStatus(status int) *fault.Error {
	host := x.forge.URL.Host
	switch {
	case status == http.StatusOK:
		return fault.New(fault.Unreachable, "%s does not answer for %s by git's smart HTTP protocol, and the dumb protocol does not pass the gateway", host, x.repository)
	case status == http.StatusNotFound:
		return fault.New(fault.NotFound, "%s has no repository %s, or hides it from the gateway", host, x.repository)
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return fault.New(fault.Unreachable, "%s answered %d %s for %s", host, status, http.StatusText(status), x.repository)
	case !x.listed:
		return fault.New(fault.Forbidden, "%s is private or missing on %s; for the token to be used, the operator must add it to the forge's repositories", x.repository, host)
	}
	return fault.New(fault.Forbidden, "%s refused the gateway's token for %s (%d); the operator should check that it is current and has the rights (token_env or token_file, and username)", host, x.repository, status)
}

// A revocableReader wraps a request body so that the handler can take it back.
// An HTTP transport may otherwise keep reading it after RoundTrip has returned.
type revocableReader struct {
	mu   sync.Mutex
	from io.Reader // nil once revoked
}

func (l *revocableReader) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.from == nil {
		return 0, io.ErrClosedPipe
	}
	return l.from.Read(p)
}

func (l *revocableReader) revoke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.from = nil
}
