package dockerapi

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"sync"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
)

const (
	// execLife is how long an exec is kept before its start, and after its end.
	execLife = 5 * time.Minute
	// Execs that wait for their start may hold maxWaiting bytes. Each counts as
	// its request and execOverhead, which bounds their number too.
	maxWaiting   = 256 << 20
	execOverhead = 64 << 10
	// collectTime is how soon after its end a client asks for an exit code, if it ever does.
	collectTime = 500 * time.Millisecond
)

// An exec is one command, from its creation until it expires.
type exec struct {
	id string
	// sandbox is a name, which is looked up again at the start.
	sandbox, containerID string
	request              execRequest
	// failure is why the request could not be read or checked. Such an exec only reports that.
	failure error
	size    int

	started bool
	// exitCode is nil until the end.
	exitCode *int
	ended    time.Time
	// collected is set once the client has read exitCode.
	collected bool
	expiry    *time.Timer
}

// An execTable holds one client's execs. Its methods hand out copies.
type execTable struct {
	mu       sync.Mutex
	byID     map[string]*exec
	waiting  int // bytes
	draining bool
}

func newExecTable() *execTable { return &execTable{byID: map[string]*exec{}} }

var errStopping = fault.New(fault.Unreachable, "the gateway is stopping or closing this socket, and did not run this command")

func (t *execTable) add(e exec) (id string, err error) {
	var random [32]byte
	_, _ = rand.Read(random[:]) // It never fails.
	e.id, e.size = hex.EncodeToString(random[:]), e.size+execOverhead

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting >= maxWaiting {
		return "", fault.New(fault.TooMany, "too many execs were created and not started: start them, or wait %v for them to expire", execLife)
	}
	t.waiting += e.size
	t.byID[e.id] = &e
	e.expiry = time.AfterFunc(execLife, func() { t.expire(&e) })
	return e.id, nil
}

func (t *execTable) expire(e *exec) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !e.started {
		t.waiting -= e.size
	} else if e.exitCode == nil {
		return
	}
	delete(t.byID, e.id)
}

// find needs mu held.
func (t *execTable) find(id string) (*exec, error) {
	if e, ok := t.byID[id]; ok {
		return e, nil
	}
	return nil, fault.New(fault.NotFound, "No such exec instance: %.80s", id)
}

// start succeeds once for an id, and finish must follow.
func (t *execTable) start(id string) (exec, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.find(id)
	switch {
	case err != nil:
		return exec{}, err
	case e.started:
		return exec{}, fault.New(fault.Conflict, "exec %s has already been started: create another", id)
	case t.draining:
		return exec{}, errStopping
	}
	whole := *e
	e.started, e.request.Cmd, e.request.Env, e.request.WorkingDir, e.request.User = true, nil, nil, "", ""
	t.waiting -= e.size
	return whole, nil
}

func (t *execTable) finish(id string, exitCode int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.byID[id]
	e.exitCode, e.ended = &exitCode, time.Now()
	e.expiry.Reset(execLife)
}

func (t *execTable) inspect(id string) (exec, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.find(id)
	if err != nil {
		return exec{}, err
	}
	e.collected = e.exitCode != nil
	return *e, nil
}

// drain lets no more execs start. It waits, for as long as ctx lasts, until the
// others have ended and their clients have had time to ask how.
func (t *execTable) drain(ctx context.Context) {
	for t.closeAndCheckBusy() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (t *execTable) closeAndCheckBusy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.draining = true
	for _, e := range t.byID {
		if e.started && !e.collected && (e.exitCode == nil || time.Since(e.ended) < collectTime) {
			return true
		}
	}
	return false
}
