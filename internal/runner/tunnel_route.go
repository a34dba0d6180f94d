package runner

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/internal/wire"
)

// An upstream is where a client's requests go for now: to the gateway, or to a server in the sandbox.
type upstream struct {
	conn interface {
		io.ReadWriter
		CloseWrite() error
	}
	abort func()
	// isOwn is set if conn leads to a server in the sandbox.
	isOwn bool
	// replaced is set before abort if the client's connection goes on with another upstream.
	replaced atomic.Bool
	// done is closed once nothing more is copied to the client.
	done chan struct{}
}

// route serves a client, starting with a request that is already read. Each request is routed by
// itself, since clients use one connection to a proxy for many hosts.
func (t *tunnel) route(c halfCloser, r *bufio.Reader, request *proxyRequest) {
	var up *upstream
	var current string
	for err := error(nil); err == nil; {
		request.forCredential(t.secret()) // The connection is already authenticated.
		own, destination := t.destination(request)
		if up == nil || destination != current {
			if up != nil {
				up.replaced.Store(true)
				up.abort()
				<-up.done
			}
			if up, current = t.connect(c, request, own), destination; up == nil {
				return
			}
		}
		if !up.isOwn {
			_, err = up.conn.Write(request.raw)
		} else if request.method != "CONNECT" {
			_, err = up.conn.Write(request.forServer())
		}
		if err == nil {
			err = request.copyBody(up.conn, r)
		}
		if err == nil {
			request, err = readProxyRequest(r)
		}
	}
	_ = up.conn.CloseWrite()
	<-up.done
}

// destination returns the sandbox's own server that a request may be for, and a key that requests
// have in common if they can share an upstream.
func (t *tunnel) destination(request *proxyRequest) (own ownServer, key string) {
	target := request.target
	// A forge may be on this very machine, and git must still go through its gate.
	isForge := slices.ContainsFunc(t.forges, func(forge *url.URL) bool {
		return strings.EqualFold(forge.Hostname(), target.Hostname()) && portOf(forge) == portOf(target)
	})
	if isForge || request.method != "CONNECT" && target.Scheme != "http" {
		return own, ""
	}
	if own = findOwnServer(target); len(own.addresses) == 0 {
		return own, ""
	}
	return own, target.Scheme + "://" + target.Host
}

// connect opens an upstream, and copies its answers to c. It returns nil if it cannot.
func (t *tunnel) connect(c halfCloser, request *proxyRequest, own ownServer) *upstream {
	up := &upstream{done: make(chan struct{})}
	release := func() {}
	if conn := own.dial(); conn != nil {
		up.conn, up.abort, up.isOwn = conn, func() { _ = conn.Close() }, true
		if request.method == "CONNECT" {
			_, _ = io.WriteString(c, "HTTP/1.1 200 Connection established\r\n\r\n")
		}
	} else if len(own.addresses) > 0 && !own.orGateway {
		text := fmt.Sprintf("sandgate: nothing in the sandbox listens on port %s", own.port)
		_, _ = fmt.Fprintf(c, "HTTP/1.1 502 %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[1]s\n", text, len(text)+1)
		return nil
	} else {
		t.streams <- struct{}{}
		release = func() { <-t.streams }
		stream, err := t.session.OpenStream(context.Background())
		if err != nil {
			release()
			return nil
		}
		up.conn, up.abort = stream, func() { _ = stream.Reset() }
	}
	go func() {
		defer close(up.done)
		defer release()
		if up.isOwn {
			_, _ = io.Copy(c, up.conn) // Between two sockets, the kernel does the copying.
		} else {
			_ = wire.Relay(c, up.conn)
		}
		if !up.replaced.Load() {
			up.abort()
			_ = c.SetReadDeadline(time.Now()) // This ends the wait for another request.
		}
	}()
	return up
}
