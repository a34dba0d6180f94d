package hosts

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// addressTimeout limits the attempt on each of a host's addresses except the last.
	addressTimeout = 3 * time.Second
)

// A Network is how the gateway reaches other machines.
type Network struct {
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	// Proxy returns the gateway's own proxy for a request, or nil.
	Proxy func(*http.Request) (*url.URL, error)
}

// System is the network of this machine, with the proxy that the environment names.
func System() Network {
	return Network{Resolve: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext, Proxy: http.ProxyFromEnvironment}
}

// A route says how to reach a host that has passed the checks.
type route struct {
	// target is the host and port as the sandbox named them.
	target    string
	addresses []netip.AddrPort
	// proxy is the gateway's own proxy, if any. It is sent the host name, since its rules match names.
	proxy *url.URL
}

// dial connects to r. It does not resolve the name again, because DNS could
// then return an address that was never checked.
func (n Network) dial(ctx context.Context, r route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if r.proxy != nil {
		return n.dialThrough(ctx, r.proxy, r.target)
	}
	err := errors.New("it has no address")
	for i, address := range r.addresses {
		timeout := addressTimeout
		if i == len(r.addresses)-1 {
			timeout = dialTimeout
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		var conn net.Conn
		conn, err = n.Dial(ctx, "tcp", address.String())
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (n Network) dialThrough(ctx context.Context, proxy *url.URL, target string) (net.Conn, error) {
	port, known := map[string]string{"http": "80", "https": "443"}[proxy.Scheme]
	if !known {
		return nil, fmt.Errorf("the gateway's own proxy is %s, and only http and https proxies are supported", proxy.Scheme)
	}
	raw, err := n.Dial(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("the gateway's own proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := raw
	if proxy.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: proxy.Hostname()})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	if err = request.Write(conn); err == nil {
		var response *http.Response
		if response, err = http.ReadResponse(reader, request); err == nil && response.StatusCode/100 != 2 { //nolint:bodyclose // The body is the connection.
			err = fmt.Errorf("it answered %d", response.StatusCode)
		}
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the gateway's own proxy: %w", err)
	}
	return bufferedConn{conn, reader}, nil
}

// A bufferedConn preserves the bytes that were buffered after a proxy's CONNECT response.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (c bufferedConn) CloseWrite() error          { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
