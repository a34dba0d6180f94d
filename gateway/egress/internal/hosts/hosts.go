// Package hosts is the HTTP proxy through which a sandbox reaches the hosts in
// its allow_hosts. It adds no credential, and does not look inside TLS.
package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/wire"
)

// rule is the rule id of this package's denials. It names the setting that allows a host.
const rule = "allow_hosts"

// A refusal says why a host may not be reached.
type refusal string

func (r refusal) Error() string { return string(r) }

type proxy struct {
	list    List
	network Network
	report  func(forge.Event)
	// direct and proxied carry plain HTTP, without and with the gateway's own proxy.
	direct, proxied *http.Transport
}

// routeKey holds a request's checked route in its context.
type routeKey struct{}

// New returns a handler for CONNECT and for requests with an absolute http URL.
// It reports each of them.
func New(list List, network Network, report func(forge.Event)) http.Handler {
	p := &proxy{list: list, network: network, report: report}
	p.proxied = &http.Transport{
		Proxy: network.Proxy, DialContext: network.Dial,
		DisableCompression: true, MaxIdleConns: 16, MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second,
	}
	p.direct = p.proxied.Clone()
	p.direct.Proxy = nil
	p.direct.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		checked, _ := ctx.Value(routeKey{}).(route)
		return network.dial(ctx, checked)
	}
	return p
}

// Port returns the port that u leads to, or 0 if it is not valid.
func Port(u *url.URL) uint16 {
	usual := "443"
	if u.Scheme == "http" {
		usual = "80"
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), usual), 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	dest, err := p.check(r)
	event := forge.Event{Kind: "host", What: dest.target}
	ended := func(status int) {
		event.Status, event.Duration = status, time.Since(start)
		p.report(event)
	}
	switch {
	case err != nil:
	case r.Method == http.MethodConnect:
		err = p.connect(w, r, dest, ended)
	default:
		err = p.forward(w, r, dest, ended)
	}
	if err == nil {
		return
	}
	status, text := http.StatusBadGateway, fmt.Sprintf("sandgate: cannot reach %s: %v", dest.target, err)
	if errors.As(err, new(refusal)) {
		event.Rule, event.Reason = rule, err.Error()
		status, text = http.StatusForbidden, fmt.Sprintf("sandgate: denied by %s: %v", rule, err)
	}
	if event.Status == 0 {
		ended(0)
	}
	fail(w, status, text)
}

// check resolves r's host and checks that it is allowed. The route's target is set even on an error.
func (p *proxy) check(r *http.Request) (route, error) {
	host, port := r.URL.Hostname(), Port(r.URL)
	dest := route{target: net.JoinHostPort(fmt.Sprintf("%.255s", host), strconv.Itoa(int(port)))}
	if !p.list.Allows(host, port) {
		return dest, refusal(dest.target + " is not an allowed host; the operator can add it to this sandbox's allow_hosts (or serve --allow-host)")
	}
	scheme := "https"
	if r.Method != http.MethodConnect {
		if scheme = r.URL.Scheme; scheme != "http" && scheme != "https" {
			return dest, refusal("only http, https and CONNECT are carried")
		}
	}
	var err error
	if dest.proxy, err = p.network.Proxy(&http.Request{URL: &url.URL{Scheme: scheme, Host: r.URL.Host}}); err != nil {
		return dest, errors.New("the gateway's own proxy setting is not valid") // err may quote its password.
	}
	if address, err := netip.ParseAddr(host); err == nil {
		dest.addresses = []netip.AddrPort{netip.AddrPortFrom(address.Unmap(), port)}
		return dest, nil
	}
	addresses, err := p.network.Resolve(r.Context(), "ip", host)
	if err != nil && dest.proxy == nil { // Behind a proxy, outside names often do not resolve.
		return dest, err
	}
	for _, address := range addresses {
		address = address.Unmap().WithZone("")
		if !p.list.allowsAddress(address) {
			return dest, refusal(fmt.Sprintf("%s resolves to %s, which is not a public address; the operator can add that address to allow_hosts too", host, address))
		}
		dest.addresses = append(dest.addresses, netip.AddrPortFrom(address, port))
	}
	return dest, nil
}

// connect serves a CONNECT request. It reports the connection when it opens, since it may last long.
func (p *proxy) connect(w http.ResponseWriter, r *http.Request, dest route, opened func(status int)) error {
	upstream, err := p.network.dial(r.Context(), dest)
	if err != nil {
		return err
	}
	defer func() { _ = upstream.Close() }()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	opened(http.StatusOK)
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = upstream.Write(early)
		if err := wire.Relay(upstream, client); err != nil {
			_ = upstream.Close()
			return
		}
		_ = closeWrite(upstream)
		// Nothing reads from the client any more, so only a deadline can end a tunnel that it has left.
		_ = upstream.SetReadDeadline(time.Now().Add(halfCloseTimeout))
	}()
	_ = wire.Relay(client, upstream)
	return nil
}

// halfCloseTimeout is how long a host may keep sending after the sandbox has finished.
const halfCloseTimeout = 5 * time.Minute

func (p *proxy) forward(w http.ResponseWriter, r *http.Request, dest route, answered func(status int)) (err error) {
	transport := p.direct
	if dest.proxy != nil {
		transport = p.proxied
	}
	(&httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:  transport,
		BufferPool: wire.RelayBuffers{},
		ErrorLog:   log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error {
			answered(response.StatusCode)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}).ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, dest)))
	return err
}

// fail responds with an error. The text also goes in the status line, because
// that is all that most clients show of a failed CONNECT.
func fail(w http.ResponseWriter, status int, text string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, text, status)
		return
	}
	defer func() { _ = conn.Close() }()
	text = strconv.QuoteToASCII(text)
	text = text[1 : len(text)-1]
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n", status, text, len(text)+1)
}
