package ssh

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/internal/batch"
	"github.com/sandgate/sandgate/internal/quickack"
)

// A connection is one login, made with x/crypto/ssh.
type connection struct {
	client    *ssh.Client
	transport *transport
}

// A transport is the net.Conn under a connection. It records whether data arrives, and why it ended.
type transport struct {
	net.Conn
	reader   *bufio.Reader
	writer   *batch.Writer
	via      *connection // the jump host that carries it, if any
	received atomic.Bool
	lost     atomic.Pointer[error]
	// quickAck is the TCP socket, if there is one, until the first shell has started.
	quickAck atomic.Pointer[net.TCPConn]
}

// readBufferSize fits several packets. By itself the library reads each in two parts.
const readBufferSize = 128 << 10

func newTransport(conn net.Conn, via *connection) *transport {
	return &transport{Conn: conn, reader: bufio.NewReaderSize(conn, readBufferSize), writer: batch.NewWriter(conn), via: via}
}

func (t *transport) Write(p []byte) (int, error) { return t.writer.Write(p) }

func (t *transport) Read(p []byte) (int, error) {
	n, err := t.reader.Read(p)
	t.received.Store(true)
	if socket := t.quickAck.Load(); socket != nil {
		quickack.Now(socket)
	}
	if err != nil {
		t.fail(fmt.Errorf("the SSH connection was lost: %v", err)) //nolint:errorlint // must not pass for io.EOF
	}
	return n, err
}

func (t *transport) Close() error {
	t.fail(errors.New("the SSH connection was closed"))
	return nil
}

// fail closes the transport, which interrupts all that waits on it. Only the first cause is kept.
func (t *transport) fail(cause error) {
	if !t.lost.CompareAndSwap(nil, &cause) {
		return
	}
	if t.via != nil {
		t.via.close() // closing only the channel would wait for the jump host
		return
	}
	_ = t.Conn.Close()
}

// err returns why the transport ended, or nil.
func (t *transport) err() error {
	if cause := t.lost.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (c *connection) close() { _ = c.transport.Close() }

// dial logs in to r's host, through any jump hosts. It returns [needsSystemSSH] if the library cannot.
func dial(ctx context.Context, r *route) (*connection, error) {
	if r.unsupported != "" {
		return nil, r.unsupported
	}
	for attempt := 1; ; attempt++ {
		conn, err := dialOnce(ctx, r)
		// A refused login is never repeated: sshd penalises the address.
		if _, again := errors.AsType[connectError](err); !again || attempt >= r.attempts {
			return conn, err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// A connectError is a failure before the SSH handshake, which is safe to retry.
type connectError struct{ error }

func (u connectError) Unwrap() error { return u.error }

func dialOnce(ctx context.Context, r *route) (*connection, error) {
	ctx, cancel := withTimeout(ctx, r.connectTimeout)
	defer cancel()
	keys, err := r.loadKeys(ctx)
	if err != nil {
		return nil, err
	}
	checkHostKey, hostKeyAlgorithms, err := r.hostKeyCheck()
	if err != nil {
		return nil, err
	}
	t, err := connect(ctx, r)
	if err != nil {
		return nil, err
	}
	// The library's own timeout does not cover the handshake.
	stop := context.AfterFunc(ctx, func() { _ = t.Close() })
	conn, channels, requests, err := ssh.NewClientConn(t, r.address, &ssh.ClientConfig{
		Config:            ssh.Config{Ciphers: r.ciphers, MACs: r.macs, KeyExchanges: r.keyExchanges},
		User:              r.user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(keys.signers...)},
		HostKeyCallback:   checkHostKey,
		HostKeyAlgorithms: hostKeyAlgorithms,
	})
	if !stop() {
		return nil, fmt.Errorf("%s did not finish the login: %w", r.address, context.Cause(ctx))
	}
	if err != nil {
		_ = t.Close()
		return nil, explainLogin(err, r, keys)
	}
	// The client refuses all channels and requests, which would stall the connection if left unread.
	c := &connection{client: ssh.NewClient(conn, channels, requests), transport: t}
	if r.aliveInterval > 0 {
		go c.keepAlive(r.aliveInterval, r.aliveCountMax)
	}
	return c, nil
}

func withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %s", limit))
}

func connect(ctx context.Context, r *route) (*transport, error) {
	if r.via != nil {
		via, err := dial(ctx, r.via)
		if err != nil {
			return nil, fmt.Errorf("jump host %s: %w", r.via.alias, err)
		}
		via.transport.quickAck.Store(nil)
		conn, err := via.client.DialContext(ctx, "tcp", r.address)
		if err != nil {
			via.close()
			return nil, connectError{fmt.Errorf("jump host %s cannot connect to %s: %w", r.via.alias, r.address, err)}
		}
		return newTransport(conn, via), nil
	}
	var dialer net.Dialer // sets TCP_NODELAY
	if !r.tcpKeepAlive {
		dialer.KeepAlive = -1
	}
	conn, err := dialer.DialContext(ctx, r.network, r.address)
	if err != nil {
		return nil, connectError{fmt.Errorf("cannot connect to %s: check the host and port, and that sshd runs: %w", r.address, err)}
	}
	t := newTransport(conn, nil)
	if socket, ok := conn.(*net.TCPConn); ok {
		t.quickAck.Store(socket)
	}
	return t, nil
}

func explainLogin(err error, r *route, keys *keyring) error {
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return needsSystemSSH(fmt.Sprintf("the host's choice of %s (%s)", mismatch.What, strings.Join(mismatch.RequestedAlgorithms, ",")))
	}
	if text := err.Error(); strings.Contains(text, "unable to authenticate") || strings.Contains(text, "authentication failures") {
		return fmt.Errorf("permission denied: user %s at %s refused the key %s: add the key to that user's authorized_keys, or set identity_file%s",
			r.user, r.address, strings.Join(keys.names, ", "), keys.skippedText())
	}
	return fmt.Errorf("cannot log in at %s: %w", r.address, err)
}

// keepAlive probes a quiet host, and hangs up when countMax probes in a row
// get nothing. Any byte counts, since an answer may queue behind a transfer.
func (c *connection) keepAlive(interval time.Duration, countMax int) {
	ended := make(chan struct{})
	go func() {
		_ = c.client.Wait()
		close(ended)
	}()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for quiet := 0; ; {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		if c.transport.received.Swap(false) {
			quiet = 0
			continue
		}
		if quiet++; quiet > max(1, countMax) {
			c.transport.fail(fmt.Errorf("the SSH connection was lost: the host did not answer for %s", time.Duration(quiet)*interval))
			return
		}
		if quiet == 1 {
			// One probe is enough, since TCP resends it. The call blocks until the host answers.
			go func() { _, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil) }()
		}
	}
}
