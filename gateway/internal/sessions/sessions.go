// Package sessions owns a sandbox's named shell sessions. A session is only the
// directory and variables that one shell leaves to the next. No process lives
// between its calls, so no script can hang it, and it outlasts a runner and the gateway.
package sessions

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	maxNameLen = 128
	// maxEnded is how many of a client's ended sessions are remembered as such.
	maxEnded = 1024
)

// Config says whose sessions they are.
type Config struct {
	Sandbox string
	Dir     *state.Dir
	Clock   clockwork.Clock
	Log     *slog.Logger
	// IsSecret reports whether a variable must be kept off the disk.
	IsSecret func(name, value string) bool
}

// A Table holds the sessions of one sandbox. It is safe for concurrent use.
// Sessions expire when they are next looked at, so it has no timer.
type Table struct {
	config Config

	// saveTurn holds a value while the file is read or written. It guards the next two fields.
	saveTurn chan struct{}
	target   string
	closed   bool

	mu           sync.Mutex
	byClient     map[string]*clientSessions // guarded by mu
	changed      bool                       // guarded by mu; set while the file is out of date
	unreadableAt time.Time                  // guarded by mu; when the file could not be loaded, if so
}

// New returns a table that is of no use until the first Configure.
func New(config Config) *Table {
	return &Table{config: config, saveTurn: make(chan struct{}, 1), byClient: map[string]*clientSessions{}}
}

// sessionsOf needs mu held.
func (t *Table) sessionsOf(client string) *clientSessions {
	if t.byClient[client] == nil {
		t.byClient[client] = &clientSessions{live: map[string]*Session{}}
	}
	return t.byClient[client]
}

type clientSessions struct {
	live map[string]*Session
	// ended are those whose client has yet to be told, oldest first.
	ended []endedSession
}

type endedSession struct{ name, how string }

// A Session is one client's, in one sandbox.
type Session struct {
	table        *Table
	client, name string
	// turn holds a value while a call runs. A channel serves its senders in order.
	turn chan struct{}

	// These are guarded by table.mu.
	snapshot
	calls     int // running or waiting
	idleSince time.Time
	// record is what is stored. It is empty until a call has ended with a state.
	record state.Session
	// dropped names the variables that a restart lost, and unreadable is set if it may have lost the whole session.
	dropped    []string
	unreadable bool
}

// A snapshot is the state that a shell ended in, under one runner.
type snapshot struct {
	state  wire.ShellState
	places runnerPlaces
}

func (a snapshot) equal(b snapshot) bool {
	return a.places == b.places && a.state.Dir == b.state.Dir && slices.Equal(a.state.Set, b.state.Set) && slices.Equal(a.state.Unset, b.state.Unset)
}

func (t *Table) newSession(client, name string) *Session {
	return &Session{table: t, client: client, name: name, turn: make(chan struct{}, 1)}
}

// Open finds or makes a session, which does not expire until its Close. If the
// session has ended, the first Open after that fails, so that no call which counts
// on its directory runs in another. workingDir is where a new session starts.
func (t *Table) Open(client, name, workingDir string, limits config.Limits) (*Session, error) {
	if len(name) > maxNameLen || strings.ContainsFunc(name, unicode.IsControl) {
		return nil, fault.New(fault.BadInput, "session must be a name of up to %d bytes with no control character, not %.40q", maxNameLen, name)
	}
	s, err := t.open(client, name, workingDir, limits)
	if err != nil {
		_ = t.save() // Otherwise a restart would report the same end again. It logs a failure.
	}
	return s, err
}

func (t *Table) open(client, name, workingDir string, limits config.Limits) (*Session, error) {
	idleBefore := t.config.Clock.Now().Add(-limits.SessionIdle)
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.sessionsOf(client)
	own.end(fmt.Sprintf("expired after %v without a call", limits.SessionIdle), func(s *Session) bool { return s.calls == 0 && !s.idleSince.After(idleBefore) })
	if i := slices.IndexFunc(own.ended, func(e endedSession) bool { return e.name == name }); i >= 0 {
		how := own.ended[i].how
		own.ended, t.changed = slices.Delete(own.ended, i, i+1), true
		return nil, fault.New(fault.Conflict, "nothing ran: session %q %s, and its directory and variables are forgotten; the next call starts it afresh in %s", name, how, workingDir)
	}
	if own.live[name] == nil {
		if len(own.live) >= limits.MaxSessions {
			return nil, fault.New(fault.TooMany, "nothing ran: you have %d sessions here, which is limits.max_sessions; leave session out, or use one of %.500q",
				len(own.live), strings.Join(slices.Sorted(maps.Keys(own.live)), ", "))
		}
		own.live[name] = t.newSession(client, name)
		own.live[name].unreadable = t.unreadableAt.After(idleBefore)
	}
	own.live[name].calls++
	return own.live[name], nil
}

// EndAll ends every session, for a change in the sandbox's settings.
func (t *Table) EndAll() {
	t.mu.Lock()
	for _, own := range t.byClient {
		own.end(settingsChanged, func(*Session) bool { return true })
		t.changed = true
	}
	t.mu.Unlock()
	_ = t.save() // It logs a failure.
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
	now := s.table.config.Clock.Now()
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

// State returns what the session's next shell starts from under runner.
func (s *Session) State(runner wire.Info) wire.ShellState {
	s.table.mu.Lock()
	last := s.snapshot
	s.table.mu.Unlock()
	return last.places.moveTo(placesOf(runner), last.state)
}

// SetState is for the call that has the turn. It returns once a change is on disk.
// After an error the state holds all the same, but only until a restart.
func (s *Session) SetState(shell wire.ShellState, runner wire.Info) error {
	shell.Unset = slices.Sorted(slices.Values(shell.Unset))
	t, next, now := s.table, snapshot{shell, placesOf(runner)}, s.table.config.Clock.Now()
	t.mu.Lock()
	upToDate := s.equal(next) && len(s.dropped) == 0 && now.Sub(s.record.LastUsed) < useSaveInterval
	t.mu.Unlock()
	if upToDate {
		return nil
	}
	record := t.toRecord(s, next, now)
	t.mu.Lock()
	s.snapshot, s.record, s.dropped, s.unreadable, t.changed = next, record, nil, false, true
	t.mu.Unlock()
	return t.save()
}
