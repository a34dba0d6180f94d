package rig

import (
	"bytes"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Relay carries TCP connections from a loopback port to a server, and can
// lose them without telling either end.
type Relay struct {
	// Addr is 127.0.0.1:Port.
	Addr string
	Port int

	delay    time.Duration
	refusing atomic.Bool

	mu     sync.Mutex
	links  []*link // guarded by mu, as are down and closed
	down   bool
	closed bool
}

type link struct {
	client, server net.Conn
	delay          time.Duration
	lost           atomic.Bool
	// frozen is locked while nothing may pass, and sent counts the bytes read from the client.
	frozen sync.RWMutex
	sent   atomic.Int64
	// cut keeps the server from learning that the client has gone.
	cut atomic.Bool
}

// NewRelay starts a relay to target, an address or the path of a socket, that lasts as long as the test.
func NewRelay(t testing.TB, target string) *Relay {
	t.Helper()
	return NewDistantRelay(t, target, 0)
}

// NewDistantRelay is NewRelay for a server that is roundTrip away. Each direction has half of that delay.
func NewDistantRelay(t testing.TB, target string, roundTrip time.Duration) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r := &Relay{Addr: listener.Addr().String(), Port: listener.Addr().(*net.TCPAddr).Port, delay: roundTrip / 2}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.carry(client, target)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.closed = true
		for _, l := range r.links {
			l.close()
		}
	})
	return r
}

// Blackhole drops all that is sent from now on, and closes nothing. New
// connections are accepted and then hear nothing, until Restore.
func (r *Relay) Blackhole() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = true
	for _, l := range r.links {
		l.lost.Store(true)
	}
}

// Cut closes every connection at both ends.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.links {
		l.close()
	}
}

// Refuse closes each new connection at once, until Restore.
func (r *Relay) Refuse() { r.refusing.Store(true) }

// Restore lets new connections work. Those that were lost stay half open.
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = false
	r.refusing.Store(false)
}

// Connections counts the connections carried so far.
func (r *Relay) Connections() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.links)
}

func (r *Relay) carry(client net.Conn, target string) {
	if r.refusing.Load() {
		_ = client.Close()
		return
	}
	network := "tcp"
	if filepath.IsAbs(target) {
		network = "unix"
	}
	server, err := net.Dial(network, target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server, delay: r.delay}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		l.close()
		return
	}
	l.lost.Store(r.down)
	r.links = append(r.links, l)
	go l.pump(client, server)
	go l.pump(server, client)
}

func (l *link) pump(to, from net.Conn) {
	// Reading goes on while the link is frozen, as it would into a network's buffers.
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 256)
	go func() {
		defer close(chunks)
		for buf := make([]byte, 32<<10); ; {
			n, err := from.Read(buf)
			if from == l.client {
				l.sent.Add(int64(n))
			}
			if chunks <- (chunk{bytes.Clone(buf[:n]), time.Now().Add(l.delay)}); err != nil {
				return
			}
		}
	}()
	for next := range chunks {
		time.Sleep(time.Until(next.due))
		l.frozen.RLock()
		if !l.lost.Load() {
			_, _ = to.Write(next.data) // The other direction's read fails too, and ends the link.
		}
		l.frozen.RUnlock()
	}
	if !l.lost.Load() && !l.cut.Load() {
		l.close()
	}
}

// A Frozen is a connection whose bytes are held back.
type Frozen struct{ link *link }

// Freeze holds back all that is sent on the latest connection, until Thaw. New connections work.
func (r *Relay) Freeze() Frozen {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.links[len(r.links)-1]
	l.frozen.Lock()
	return Frozen{l}
}

// Sent counts the bytes that the client has sent on the latest connection, held back or not.
func (r *Relay) Sent() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.links[len(r.links)-1].sent.Load()
}

// Cut closes the client's end, and never tells the server.
func (f Frozen) Cut() {
	f.link.cut.Store(true)
	_ = f.link.client.Close()
}

// TellServer has the server learn of a Cut after all, once it has what was held back.
func (f Frozen) TellServer() { f.link.cut.Store(false) }

// Thaw delivers what was held back.
func (f Frozen) Thaw() { f.link.frozen.Unlock() }

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
