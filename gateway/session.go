package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	maxSessionName = 128
	// maxExpired is how many of a client's expired sessions are remembered as such.
	maxExpired = 1024
)

// errDirGone says that nothing ran, because a session's directory cannot be entered.
var errDirGone = errors.New("the session's directory is gone")

// A session is what a run of shells hand on to each other. No process lives
// between its calls, so none can hang it, and it outlasts a runner.
type session struct {
	// turn is full while a call runs. A channel serves its senders in order.
	turn chan struct{}

	// These are guarded by sessions.mu.
	state     wire.ShellState
	calls     int // running or waiting
	idleSince time.Time
}

// sessions are those of one sandbox. They expire when next looked at, so there is no timer.
type sessions struct {
	mu       sync.Mutex
	byClient map[string]*clientSessions
}

type clientSessions struct {
	live map[string]*session
	// expired are those whose client has not been told, oldest first.
	expired []expiredSession
}

type expiredSession struct {
	name string
	// reopened is set if it ended by a reload, and not by being idle.
	reopened bool
}

func (c *clientSessions) expire(idleBefore time.Time) {
	for name, s := range c.live {
		if s.calls == 0 && !s.idleSince.After(idleBefore) {
			delete(c.live, name)
			c.expired = append(c.expired, expiredSession{name: name})
		}
	}
	c.expired = slices.Delete(c.expired, 0, max(0, len(c.expired)-maxExpired))
}

// succeed takes over old's sessions as expired, so that no call which counts on
// one runs in another directory. Nothing else may use all yet.
func (all *sessions) succeed(old *sessions) {
	old.mu.Lock()
	defer old.mu.Unlock()
	all.byClient = map[string]*clientSessions{}
	for client, own := range old.byClient {
		expired := slices.Clone(own.expired)
		for name := range own.live {
			expired = append(expired, expiredSession{name: name, reopened: true})
		}
		all.byClient[client] = &clientSessions{live: map[string]*session{}, expired: expired}
	}
}

// enterSession finds or makes a session, which does not expire before leaveSession.
func (a *Access) enterSession(name string) (*session, error) {
	if len(name) > maxSessionName || strings.ContainsFunc(name, unicode.IsControl) {
		return nil, fault.New(fault.BadInput, "session must be a name of up to %d bytes with no control character, not %.40q", maxSessionName, name)
	}
	g, all := a.caller.gateway, &a.sandbox.sessions
	limits := g.Limits()
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byClient == nil {
		all.byClient = map[string]*clientSessions{}
	}
	own := all.byClient[a.caller.Name()]
	if own == nil {
		own = &clientSessions{live: map[string]*session{}}
		all.byClient[a.caller.Name()] = own
	}
	own.expire(g.clock.Now().Add(-limits.SessionIdle))
	if i := slices.IndexFunc(own.expired, func(e expiredSession) bool { return e.name == name }); i >= 0 {
		how := fmt.Sprintf("expired after %v without a call", limits.SessionIdle)
		if own.expired[i].reopened {
			how = "ended when the sandbox's settings changed"
		}
		own.expired = slices.Delete(own.expired, i, i+1)
		return nil, fault.New(fault.Conflict, "nothing ran: session %q %s, and its directory and variables are forgotten; the next call starts it afresh in %s",
			name, how, a.sandbox.workspace())
	}
	if own.live[name] == nil {
		if len(own.live) >= limits.MaxSessions {
			return nil, fault.New(fault.TooMany, "nothing ran: you have %d sessions here, which is limits.max_sessions; leave session out, or use one of %.500q",
				len(own.live), strings.Join(slices.Sorted(maps.Keys(own.live)), ", "))
		}
		own.live[name] = &session{turn: make(chan struct{}, 1)}
	}
	own.live[name].calls++
	return own.live[name], nil
}

func (a *Access) leaveSession(s *session) {
	a.sandbox.sessions.mu.Lock()
	defer a.sandbox.sessions.mu.Unlock()
	s.calls--
	s.idleSince = a.caller.gateway.clock.Now()
}

func (all *sessions) load(s *session) wire.ShellState {
	all.mu.Lock()
	defer all.mu.Unlock()
	return s.state
}

func (all *sessions) store(s *session, state wire.ShellState) {
	all.mu.Lock()
	defer all.mu.Unlock()
	s.state = state
}

// runInSession runs cmd after the session's earlier calls, and keeps what it leaves.
func (a *Access) runInSession(ctx context.Context, name string, cmd command) (Exit, error) {
	s, err := a.enterSession(name)
	if err != nil {
		return Exit{}, err
	}
	defer a.leaveSession(s)
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return Exit{}, context.Cause(ctx)
	}
	state := a.sandbox.sessions.load(s)
	cmd.startFrom(state)
	cmd.leaves = &state
	exit, err := a.run(ctx, toolBash, cmd)
	a.sandbox.sessions.store(s, state)
	return exit, err
}

// borrowSession has cmd start as the session's next call would, without waiting for it or changing it.
func (a *Access) borrowSession(name string, cmd *command) error {
	s, err := a.enterSession(name)
	if err != nil {
		return err
	}
	defer a.leaveSession(s)
	cmd.startFrom(a.sandbox.sessions.load(s))
	return nil
}

// startFrom fills in what the call itself does not set.
func (c *command) startFrom(state wire.ShellState) {
	if c.cwd == "" && state.Dir != "" {
		c.cwd, c.cwdInherited = state.Dir, true
	}
	env := envMap(state.Set)
	maps.Copy(env, c.env)
	c.env, c.unset = env, state.Unset
}

// leaveGoneDir moves cmd to the workspace, where it has yet to be judged.
func (c *call) leaveGoneDir(cmd *command) error {
	_, err := fmt.Fprintf(cmd.stderr, "sandgate: the session's directory %s is gone, so this call starts in %s\n", cmd.cwd, c.runner.Info.WorkingDir)
	cmd.cwd, cmd.cwdInherited = "", false
	if cmd.leaves != nil {
		cmd.leaves.Dir = ""
	}
	return err
}

// keepState takes a runner's word only if a later call could start from it.
func (c *call) keepState(cmd *command, state *wire.ShellState, stderr *lineEnder) {
	if cmd.leaves == nil || state == nil || state.Size() > wire.MaxShellState || !path.IsAbs(state.Dir) {
		return
	}
	next := command{script: "pwd"}
	if next.startFrom(*state); next.check() != nil {
		return
	}
	c.sandbox.noteSecrets(state.Set)
	if !slices.Equal(state.Set, cmd.leaves.Set) && c.deniedForVariables(next) {
		// Not even unset could run, so the session would be of no more use.
		_ = stderr.line("sandgate: the session does not keep this call's variables: with them, the policy would deny every command")
		cmd.leaves.Dir = state.Dir
		return
	}
	*cmd.leaves = *state
}

func (c *call) deniedForVariables(cmd command) bool {
	if c.sandbox.rules().logOnly || c.judge(&cmd).Allowed {
		return false
	}
	cmd.env = nil
	return c.judge(&cmd).Allowed
}
