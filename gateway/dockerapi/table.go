package dockerapi

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"sync"
	"time"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	// execTTL is how long an exec is kept before its start, and after its end.
	execTTL = 5 * time.Minute
	// maxPendingBytes bounds the execs that are created and not started. Each counts as
	// the size of its request plus execOverhead, which bounds their number too.
	maxPendingBytes = 256 << 20
	execOverhead    = 64 << 10
	// exitCodeWait is how long a server that is stopping waits for a client to ask for an exit code.
	exitCodeWait = 500 * time.Millisecond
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
	resizes gateway.Resizes

	started bool
	// exitCode is nil until the end.
	exitCode *int
	ended    time.Time
	// collected is set once the client has read exitCode.
	exitCodeRead bool
	expiry       *time.Timer
}

// An execTable holds one client's execs. Its methods hand out copies.
type execTable struct {
	mu           sync.Mutex
	byID         map[string]*exec
	pendingBytes int
	draining     bool
}

func newExecTable() *execTable { return &execTable{byID: map[string]*exec{}} }

var errStopping = fault.New(fault.Unreachable, "the gateway is stopping or closing this socket, and did not run this command")

func (t *execTable) add(e exec) (id string, err error) {
	var random [32]byte
	_, _ = rand.Read(random[:]) // It never fails.
	e.id, e.size = hex.EncodeToString(random[:]), e.size+execOverhead

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pendingBytes >= maxPendingBytes {
		return "", fault.New(fault.TooMany, "too many execs were created and not started: start them, or wait %v for them to expire", execTTL)
	}
	t.pendingBytes += e.size
	t.byID[e.id] = &e
	e.expiry = time.AfterFunc(execTTL, func() { t.expire(&e) })
	return e.id, nil
}

func (t *execTable) expire(e *exec) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !e.started {
		t.pendingBytes -= e.size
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

// start marks an exec as started, which works only once. The caller must call finish.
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
	// The table keeps the exec for a while, but not its command and variables, which may be large.
	started := *e
	e.started, e.request.Cmd, e.request.Env, e.request.WorkingDir, e.request.User = true, nil, nil, "", ""
	t.pendingBytes -= e.size
	return started, nil
}

func (t *execTable) finish(id string, exitCode int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.byID[id]
	e.exitCode, e.ended = &exitCode, time.Now()
	e.expiry.Reset(execTTL)
}

func (t *execTable) inspect(id string) (exec, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.find(id)
	if err != nil {
		return exec{}, err
	}
	e.exitCodeRead = e.exitCode != nil
	return *e, nil
}

// drain refuses to start more execs. It waits until the running ones have ended and
// their clients have had time to read the exit codes, or until ctx ends.
func (t *execTable) drain(ctx context.Context) {
	t.mu.Lock()
	t.draining = true
	t.mu.Unlock()
	for t.busy() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (t *execTable) busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.byID {
		if e.started && !e.exitCodeRead && (e.exitCode == nil || time.Since(e.ended) < exitCodeWait) {
			return true
		}
	}
	return false
}
