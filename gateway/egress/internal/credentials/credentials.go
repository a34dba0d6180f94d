// Package credentials carries a sandbox's requests to HTTP APIs. It adds the
// real token to each, and removes that token from each reply.
package credentials

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// rule is the rule id of this package's denials.
const rule = "credential_route"

// A Guard records one request.
type Guard interface {
	// Credential records that a request, given as its method and path, is about to be sent with
	// the named credential. If it fails, with an error that a sandbox may read, nothing is sent.
	Credential(name, request string, writes bool) error
	// Report records a refusal, or the outcome.
	Report(forge.Event)
}

type api struct {
	config.Credential
	url *url.URL
}

type proxy struct {
	apis map[string]api
	// transport honours the gateway's HTTPS_PROXY. It follows no redirect.
	transport *http.Transport
	begin     func() Guard
	buffers   bufferPool
}

// New returns a handler for paths of the form /NAME/PATH. begin gives the Guard of each request.
func New(credentials []config.Credential, begin func() Guard) (http.Handler, error) {
	p := &proxy{apis: map[string]api{}, transport: http.DefaultTransport.(*http.Transport).Clone(), begin: begin}
	p.transport.DisableCompression, p.transport.MaxIdleConnsPerHost = true, 16
	for _, c := range credentials {
		u, err := url.Parse(c.URL)
		if err != nil {
			return nil, fmt.Errorf("credential %s: %w", c.Name, err)
		}
		p.apis[c.Name] = api{c, u}
	}
	return p, nil
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	path := strings.TrimPrefix(r.URL.EscapedPath(), "/"+name)
	guard := p.begin()
	event := forge.Event{Kind: audit.Credential, Op: fmt.Sprintf("%.128s", name), What: fmt.Sprintf("%.32s %.1024s", r.Method, cmp.Or(path, "/"))}
	deny := func(status int, reason string) {
		event.Rule, event.Reason = rule, reason
		guard.Report(event)
		fail(w, status, "denied by "+rule+": "+reason)
	}
	a, known := p.apis[name]
	if !known {
		deny(http.StatusForbidden, fmt.Sprintf("this sandbox has no credential named %q", event.Op))
		return
	}
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		// Clients that can do without a WebSocket take this status as the sign to do so.
		deny(http.StatusUpgradeRequired, "a credential carries no WebSocket: use plain HTTP requests")
		return
	}
	target, err := a.target(r.Method, path, r.URL.RawQuery)
	if err != nil {
		deny(http.StatusForbidden, event.What+" "+err.Error())
		return
	}
	if err := guard.Credential(name, event.What, r.Method != http.MethodGet && r.Method != http.MethodHead); err != nil {
		fail(w, http.StatusServiceUnavailable, fault.From(err).Error())
		return
	}
	start := time.Now()
	defer func() { // A reply that breaks off ends the handler with a panic.
		event.Duration = time.Since(start)
		guard.Report(event)
	}()
	token, err := a.Token()
	if err != nil {
		event.Reason = err.Error()
		fail(w, http.StatusBadGateway, "the gateway cannot read the token of the credential "+name+": its log says why")
		return
	}
	p.forward(w, r, &exchange{
		api: a, path: path, target: target, token: token, scrubber: newScrubber(token), ctx: r.Context(), transport: p.transport, event: &event,
	})
}

// An exchange is one allowed request and its reply.
type exchange struct {
	api api
	// path is what the sandbox asked for below the base URL, and target is where that leads.
	path      string
	target    *url.URL
	token     string
	scrubber  *scrubber
	ctx       context.Context
	transport http.RoundTripper
	event     *forge.Event
}

func (p *proxy) forward(w http.ResponseWriter, r *http.Request, e *exchange) {
	// Otherwise the first byte of a quick reply closes the request's body under the transport, which then drops the connection.
	_ = http.NewResponseController(w).EnableFullDuplex()
	defer func() { _ = r.Body.Close() }()
	(&httputil.ReverseProxy{
		Rewrite: e.rewrite, Transport: e, BufferPool: &p.buffers, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if e.ctx.Err() != nil {
				return // The sandbox has stopped waiting.
			}
			if errors.As(err, new(x509.UnknownAuthorityError)) {
				err = fmt.Errorf("%w; add that authority to the gateway's system certificates, or on Linux name it in the gateway's SSL_CERT_FILE", err)
			}
			e.event.Reason = e.scrubber.text(fmt.Sprintf("no usable answer from %s: %v", e.target.Host, err))
			fail(w, http.StatusBadGateway, e.event.Reason)
		},
	}).ServeHTTP(flushingWriter{w}, r)
}

// A flushingWriter sends each write at once. Unlike ReverseProxy's FlushInterval, it lets a short
// reply of known length go out in one piece with its headers.
type flushingWriter struct{ http.ResponseWriter }

func (w flushingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	if err == nil {
		err = http.NewResponseController(w.ResponseWriter).Flush()
	}
	return n, err
}

func (w flushingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// fail responds with an error in the shape whose message the model SDKs show.
func fail(w http.ResponseWriter, status int, text string) {
	type detail struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Error detail `json:"error"`
	}{detail{"sandgate_error", "sandgate: " + text}})
}

const bufferSize = 32 << 10

// A bufferPool is an [httputil.BufferPool].
type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
