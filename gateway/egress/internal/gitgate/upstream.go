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

// userAgent starts with git/, by which some forges know to speak git's protocol.
const userAgent = "git/2 (sandgate)"

var errToken = errors.New("the gateway cannot read the forge's token")

// A badAnswer is any answer but the service's own. Its body is not kept: that
// could repeat the token.
type badAnswer struct {
	status   int
	location *url.URL // nil unless it is a redirect
}

func (a *badAnswer) Error() string { return fmt.Sprintf("HTTP status %d", a.status) }

// ask sends the forge a service's discovery request, or with a body the service's
// own. A length of -1 is unknown. It follows no redirect.
func (x *exchange) ask(ctx context.Context, s service, header http.Header, body io.Reader, length int64) (*http.Response, error) {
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
	if x.listed {
		token, err := x.forge.Token()
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errToken, err)
		}
		request.SetBasicAuth(x.forge.Username, token)
	}
	answer, err := x.forge.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if got, _, _ := mime.ParseMediaType(answer.Header.Get("Content-Type")); answer.StatusCode == http.StatusOK && got == want {
		return answer, nil
	}
	_ = answer.Body.Close()
	bad := &badAnswer{status: answer.StatusCode}
	if answer.StatusCode/100 == 3 {
		bad.location, _ = answer.Location()
	}
	return nil, bad
}

// headers returns those of git's headers that are named.
func (x *exchange) headers(names ...string) http.Header {
	header := http.Header{}
	for _, name := range names {
		if value := x.r.Header.Get(name); value != "" {
			header.Set(name, value)
		}
	}
	return header
}

// relay passes an answer on as it comes, so that progress and keep-alives arrive.
func (x *exchange) relay(answer *http.Response) {
	defer answer.Body.Close()
	x.w.Header().Set("Content-Type", answer.Header.Get("Content-Type"))
	x.w.Header().Set("Cache-Control", "no-cache")
	if _, err := io.Copy(flusher{x.w}, answer.Body); err != nil {
		x.report(forge.Event{Status: answer.StatusCode, Reason: "the answer was cut short: " + err.Error()})
		// Ending in good order would pass half an answer off as a whole one.
		panic(http.ErrAbortHandler)
	}
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	_ = http.NewResponseController(f.w).Flush()
	return n, err
}

// movedTo returns where to send git if err is a redirect to another repository
// of this forge, as after a rename. It is relative, so git stays in the tunnel.
func (x *exchange) movedTo(err error) (string, bool) {
	bad, ok := errors.AsType[*badAnswer](err)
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

// explain records why the forge gave no answer, and returns what the sandbox may
// know of it.
func (x *exchange) explain(err error) *fault.Error {
	host := x.forge.URL.Host
	event := forge.Event{Reason: err.Error()}
	failure := fault.New(fault.Unreachable, "the gateway got no answer from %s; its log has the cause", host)
	if bad, ok := errors.AsType[*badAnswer](err); ok {
		if bad.location != nil {
			return x.refuse(ruleRedirect, "%s redirects %s to %.200q, which the gateway does not follow. Use the repository's present URL.", host, x.repository, bad.location.Host)
		}
		event.Status, failure = bad.status, x.explainStatus(bad.status)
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

func (x *exchange) explainStatus(status int) *fault.Error {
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

// A loan lends a request's body to a transport, which may go on reading after it
// has answered.
type loan struct {
	mu   sync.Mutex
	from io.Reader // nil once recalled
}

func (l *loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.from == nil {
		return 0, io.ErrClosedPipe
	}
	return l.from.Read(p)
}

func (l *loan) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.from = nil
}
