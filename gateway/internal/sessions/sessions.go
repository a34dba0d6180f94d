// Package sessions owns a sandbox's named shell sessions. A session is only the
// directory and variables that one shell leaves to the next. No process lives
// between its calls, so no script can hang it, and it outlasts a runner.
package sessions

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	maxNameLen = 128
	// maxEnded is how many of a client's ended sessions are remembered as such.
	maxEnded = 1024
)

// A Table holds the sessions of one sandbox. It is safe for concurrent use.
// Sessions expire when they are next looked at, so it has no timer.
type Table struct {
	Clock clockwork.Clock

	mu       sync.Mutex
	byClient map[string]*clientSessions // guarded by mu
}

type clientSessions struct {
	live map[string]*Session
	// ended are those whose client has yet to be told, oldest first.
	ended []endedSession
}

type endedSession struct{ name, how string }

// A Session is one client's, in one sandbox.
type Session struct {
	table *Table
	// turn holds a value while a call runs. A channel serves its senders in order.
	turn chan struct{}

	// These are guarded by table.mu.
	state     wire.ShellState
	calls     int // running or waiting
	idleSince time.Time
}

// Open finds or makes a session, which does not expire until its Close. If the
// session has ended, the first Open after that fails, so that no call which counts
// on its directory runs in another. workingDir is where a new session starts.
func (t *Table) Open(client, name, workingDir string, limits config.Limits) (*Session, error) {
	if len(name) > maxNameLen || strings.ContainsFunc(name, unicode.IsControl) {
		return nil, fault.New(fault.BadInput, "session must be a name of up to %d bytes with no control character, not %.40q", maxNameLen, name)
	}
	idleBefore := t.Clock.Now().Add(-limits.SessionIdle)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byClient == nil {
		t.byClient = map[string]*clientSessions{}
	}
	own := t.byClient[client]
	if own == nil {
		own = &clientSessions{live: map[string]*Session{}}
		t.byClient[client] = own
	}
	own.end(fmt.Sprintf("expired after %v without a call", limits.SessionIdle), func(s *Session) bool { return s.calls == 0 && !s.idleSince.After(idleBefore) })
	if i := slices.IndexFunc(own.ended, func(e endedSession) bool { return e.name == name }); i >= 0 {
		how := own.ended[i].how
		own.ended = slices.Delete(own.ended, i, i+1)
		return nil, fault.New(fault.Conflict, "nothing ran: session %q %s, and its directory and variables are forgotten; the next call starts it afresh in %s", name, how, workingDir)
	}
	if own.live[name] == nil {
		if len(own.live) >= limits.MaxSessions {
			return nil, fault.New(fault.TooMany, "nothing ran: you have %d sessions here, which is limits.max_sessions; leave session out, or use one of %.500q",
				len(own.live), strings.Join(slices.Sorted(maps.Keys(own.live)), ", "))
		}
		own.live[name] = &Session{table: t, turn: make(chan struct{}, 1)}
	}
	own.live[name].calls++
	return own.live[name], nil
}

// EndAll ends every session. how completes the sentence "the session …".
func (t *Table) EndAll(how string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, own := range t.byClient {
		own.end(how, func(*Session) bool { return true })
	}
}

func (c *clientSessions) end(how string, match func(*Session) bool) {
	for name, s := range c.live {
		if match(s) {
			delete(c.live, name)
			c.ended = append(c.ended, endedSession{name, how})
		}
	}
	c.ended = slices.Delete(c.ended, 0, max(0, len(c.ended)-maxEnded))
}

// Close undoes one Open.
func (s *Session) Close() {
	now := s.table.Clock.Now()
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	s.calls--
	s.idleSince = now
}

// TakeTurn waits for the session's earlier calls, and keeps later ones waiting until done is called.
func (s *Session) TakeTurn(ctx context.Context) (done func(), err error) {
	select {
	case s.turn <- struct{}{}:
		return func() { <-s.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// State returns what the session's next shell starts from.
func (s *Session) State() wire.ShellState {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	return s.state
}

// SetState is for the call that has the turn.
func (s *Session) SetState(state wire.ShellState) {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	s.state = state
}
