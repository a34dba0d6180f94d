package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/backends"
)

// shellCommand means the same to sh, csh and fish.
const shellCommand = "exec sh"

// closeGrace is how long a closed stream's shell gets to end before its
// connection is given up.
const closeGrace = 250 * time.Millisecond

// A stream is a session channel, and has its connection to itself.
type stream struct {
	channel    ssh.Channel
	conn       *connection
	release    func(*connection)
	ended      chan struct{} // closed once the host has closed the channel
	stderrDone chan struct{}
	closeOnce  sync.Once
}

// startShell starts sh, and closes the connection if that fails. When the stream is closed, release
// gets the connection if it can be reused.
func (c *connection) startShell(ctx context.Context, limit time.Duration, stderr io.Writer, release func(*connection)) (backends.Stream, error) {
	ctx, cancel := withTimeout(ctx, limit)
	defer cancel()
	stop := context.AfterFunc(ctx, c.close) // opening a channel takes no context
	s := &stream{conn: c, release: release, ended: make(chan struct{}), stderrDone: make(chan struct{})}
	err := s.start(stderr)
	c.transport.quickAck.Store(nil)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.close()
		return nil, fmt.Errorf("cannot start sh: %w", err)
	}
	return s, nil
}

func (s *stream) start(stderr io.Writer) error {
	channel, requests, err := s.conn.client.OpenChannel("session", nil)
	if err != nil {
		return err
	}
	s.channel = channel
	go func() {
		ssh.DiscardRequests(requests)
		close(s.ended)
	}()
	go func() {
		// Unread output would use up the window that it shares with stdout.
		if _, err := io.Copy(stderr, channel.Stderr()); err != nil {
			_, _ = io.Copy(io.Discard, channel.Stderr())
		}
		close(s.stderrDone)
	}()
	started, err := channel.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{shellCommand}))
	if err == nil && !started {
		return errors.New("the host does not let this user run commands")
	}
	return err
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.channel.Read(p)
	if err != nil {
		<-s.stderrDone // so that the caller has all of stderr when it sees the error
	}
	return n, s.explain(err)
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.channel.Write(p)
	return n, s.explain(err)
}

// explain replaces err if the connection was lost, which the library reports as a plain io.EOF.
func (s *stream) explain(err error) error {
	if err != nil && s.conn.transport.err() != nil {
		return s.conn.transport.err()
	}
	return err
}

func (s *stream) CloseWrite() error { return s.explain(s.channel.CloseWrite()) }

func (s *stream) Close() error {
	s.closeOnce.Do(func() {
		hangUp := time.AfterFunc(closeGrace, s.conn.close)
		_ = s.channel.Close()
		<-s.ended
		if hangUp.Stop() && s.conn.transport.err() == nil {
			s.release(s.conn)
		}
	})
	return nil
}
