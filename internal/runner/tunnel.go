package runner

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// maxConnections bounds a listener's open connections, whether forwarded or waiting.
	maxConnections = 4 * wire.TunnelStreams
	maxProxyHeader = 64 << 10
	headerTimeout  = 10 * time.Second
	// lingerTimeout is how long input is drained before a close, so that the client can read its answer.
	lingerTimeout = time.Second
	// maxSocketPath is the shortest limit among the platforms.
	maxSocketPath = 103
	socketName    = "api.sock"
)

const proxyAuthRequired = "HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"sandgate\"\r\n" +
	"Connection: close\r\nContent-Length: 0\r\n\r\n"

// A tunnel carries connections from the sandbox to the gateway, which decides
// where they may go. Its port asks for a secret from all but the runner's own commands,
// and its socket is in a private directory, so other users of the machine can use neither.
type tunnel struct {
	session *currentSession
	// address is the TCP listener's, and credentials is the USER:SECRET that it requires.
	address, credentials string
	streams              chan struct{}
	forges               []*url.URL

	mu     sync.Mutex
	socket io.Closer // guarded by mu
}

func newTunnel(session *currentSession, forges []string) (*tunnel, error) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t := &tunnel{session: session, address: port.Addr().String(), credentials: "sandgate:" + rand.Text(), streams: make(chan struct{}, wire.TunnelStreams)}
	for _, text := range forges {
		if u, err := url.Parse(text); err == nil { // addForges warns of the others.
			t.forges = append(t.forges, u)
		}
	}
	go acceptLoop(port, t.authenticate)
	return t, nil
}

func (t *tunnel) proxyURL() string { return "http://" + t.credentials + "@" + t.address }

// listenIn replaces the tunnel's Unix socket with one in dir, and returns a path that reaches it.
func (t *tunnel) listenIn(dir string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.socket != nil {
		_ = t.socket.Close()
	}
	path := filepath.Join(dir, socketName)
	_ = os.Remove(path)
	var dirFile *os.File
	if len(path) > maxSocketPath && runtime.GOOS == "linux" {
		var err error
		if dirFile, err = os.Open(dir); err != nil {
			return "", err
		}
		path = fmt.Sprintf("/proc/%d/fd/%d/%s", os.Getpid(), dirFile.Fd(), socketName)
	}
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		_ = dirFile.Close()
		return "", err
	}
	t.socket = socket
	go func() {
		acceptLoop(socket, t.forward)
		_ = dirFile.Close()
	}()
	return path, nil
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// acceptLoop calls serve for each connection and then closes it, until listener is closed.
func acceptLoop(listener net.Listener, serve func(halfCloser)) {
	waiting := make(chan struct{}, maxConnections)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // Descriptors may be free again by then.
			continue
		}
		waiting <- struct{}{}
		go func() {
			c := conn.(halfCloser)
			serve(c)
			_ = c.CloseWrite()
			_ = c.SetReadDeadline(time.Now().Add(lingerTimeout))
			_, _ = io.Copy(io.Discard, c)
			_ = c.Close()
			<-waiting
		}()
	}
}

// authenticate serves a connection if its first request has the tunnel's credentials, or if one of
// the runner's commands made it. Being the same user is not enough: so are that user's other sandboxes.
func (t *tunnel) authenticate(c halfCloser) {
	_ = c.SetReadDeadline(time.Now().Add(headerTimeout))
	r := bufio.NewReader(c)
	request, err := readProxyRequest(r)
	if request == nil {
		return
	}
	scheme, encoded, _ := strings.Cut(request.header.Get("Proxy-Authorization"), " ")
	given, _ := base64.StdEncoding.DecodeString(encoded)
	hasSecret := request.forCredential(t.secret()) ||
		strings.EqualFold(scheme, "Basic") && subtle.ConstantTimeCompare(given, []byte(t.credentials)) == 1
	if err != nil || !hasSecret && !proc.DescendantDialed(c.RemoteAddr().(*net.TCPAddr).AddrPort(), c.LocalAddr().(*net.TCPAddr).AddrPort()) {
		_, _ = io.WriteString(c, proxyAuthRequired)
		return
	}
	_ = c.SetReadDeadline(time.Time{})
	t.route(c, r, request)
}

// forward relays c to the gateway and back.
func (t *tunnel) forward(c halfCloser) {
	t.streams <- struct{}{}
	defer func() { <-t.streams }()
	stream, err := t.session.OpenStream(context.Background())
	if err != nil {
		return
	}
	defer func() { _ = stream.Reset() }()
	go func() {
		_ = wire.Relay(stream, c)
		_ = stream.CloseWrite()
	}()
	_ = wire.Relay(c, stream)
}
