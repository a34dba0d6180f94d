package spawn

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// maxQueuedDenials is how many denials are kept for a gateway that is slow to take them.
	maxQueuedDenials = 256
	// maxNotices is how many different notices one command's stderr gets.
	maxNotices = 100
)

var errGone = errors.New("the runner's supervisor is gone")

// A Check is the worker's side of the spawn check. It is safe for concurrent use.
type Check struct {
	socket   *os.File
	requests sender[request]
	answers  chan string
	gone     chan struct{}
	active   atomic.Bool
	denials  chan wire.Denial
	strays   chan *wire.Question
	queued   atomic.Int64
	missed   atomic.Int64

	// callMu is held from a request until its reply.
	callMu sync.Mutex

	mu        sync.Mutex
	commands  map[Tag]*noticeSink         // guarded by mu
	questions map[uint64]chan wire.Answer // guarded by mu

	callersMu sync.Mutex
	callers   map[wire.Caller]int // guarded by callersMu
}

// A noticeSink sends notices to the caller of a running command, each at most once.
type noticeSink struct {
	mu   sync.Mutex
	send func(wire.Event)
	// direct is the caller's DirectNotices.
	direct bool
	// ended is closed with the command's end.
	ended chan struct{}
	sent  map[string]bool // guarded by mu
}

// NewCheck returns a check that is off until it is started: see [Check.Prepare].
// The other end of socket is given to [Supervise].
func NewCheck(socket *os.File) *Check {
	c := &Check{
		socket: socket, requests: sender[request]{to: socket}, answers: make(chan string, 1), gone: make(chan struct{}),
		denials: make(chan wire.Denial, maxQueuedDenials), commands: map[Tag]*noticeSink{}, callers: map[wire.Caller]int{},
		questions: map[uint64]chan wire.Answer{}, strays: make(chan *wire.Question),
	}
	go c.readReplies()
	return c
}

// Gone is closed when the supervisor exits. From then on, no program can start.
func (c *Check) Gone() <-chan struct{} { return c.gone }

// Denials carries every denial, also of a process that has outlived its command.
func (c *Check) Denials() <-chan wire.Denial { return c.denials }

// DenialCount returns how many have been put on [Check.Denials].
func (c *Check) DenialCount() int64 { return c.queued.Load() }

func (c *Check) readReplies() {
	defer close(c.gone)
	for replies := wire.Decoding.NewDecoder(c.socket); ; {
		var r reply
		switch err := replies.Decode(&r); {
		case err != nil:
			return
		case r.Report != nil:
			go c.deliverReport(r.Report)
		default:
			c.answers <- r.Error
		}
	}
}

func (c *Check) call(req request) error {
	c.callMu.Lock()
	defer c.callMu.Unlock()
	c.requests.send(req)
	select {
	case <-c.gone:
		return errGone
	case text := <-c.answers:
		if text != "" {
			return errors.New(text)
		}
		return nil
	}
}

// SetLock returns once programs are judged by the new state.
func (c *Check) SetLock(lock wire.Lock) error {
	if !c.active.Load() {
		return nil
	}
	return c.call(request{Lock: &lock})
}

// SetRules returns once programs are judged by the new rules, whenever their parents started.
func (c *Check) SetRules(rules wire.SpawnCheck) error {
	if !c.active.Load() {
		return nil
	}
	return c.call(request{Rules: &rules})
}

// Begin returns the tag for the command on a stream. Until [Check.End], send
// gets the command's questions, and each of its notices once.
func (c *Check) Begin(caller wire.Caller, stream uint32, send func(wire.Event)) (Tag, error) {
	if !c.active.Load() {
		return Tag(stream), nil
	}
	index, err := c.registerCaller(caller)
	if err != nil {
		return 0, err
	}
	tag := newTag(index, stream)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commands[tag] = &noticeSink{send: send, direct: caller.DirectNotices, ended: make(chan struct{}), sent: map[string]bool{}}
	return tag, nil
}

// End stops the notices for the command with tag.
func (c *Check) End(tag Tag) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sink := c.commands[tag]; sink != nil {
		close(sink.ended)
	}
	delete(c.commands, tag)
}

// ForgetNotices lets the command with tag be sent again the notices that it has had.
func (c *Check) ForgetNotices(tag Tag) {
	c.mu.Lock()
	sink := c.commands[tag]
	c.mu.Unlock()
	if sink != nil {
		sink.mu.Lock()
		defer sink.mu.Unlock()
		clear(sink.sent)
	}
}

// registerCaller returns a caller's index. Only its first use costs a request to the supervisor.
func (c *Check) registerCaller(caller wire.Caller) (int, error) {
	c.callersMu.Lock()
	defer c.callersMu.Unlock()
	index, known := c.callers[caller]
	if !known {
		if err := c.call(request{Caller: &caller}); err != nil {
			return 0, err
		}
		index = len(c.callers)
		c.callers[caller] = index
	}
	return index, nil
}

func (c *Check) deliverReport(r *report) {
	defer c.requests.send(request{Release: &r.Exec})
	c.mu.Lock()
	a := c.commands[r.Tag]
	c.mu.Unlock()
	if r.Question != nil && r.Question.Discard != nil {
		r.Notice = c.awaitCheckpoint(a, r.Question)
		r.Exec.Refuse = r.Notice != ""
	} else if r.Question != nil && a != nil {
		if answer, ok := c.ask(a, r.Question); ok {
			r.Exec.Refuse, r.Notice, r.Denial = answer.Refusal != "", answer.Refusal, nil
		}
	}
	if d := r.Denial; d != nil {
		d.Missed = int(c.missed.Swap(0))
		select {
		case c.denials <- *d:
			c.queued.Add(1)
		default:
			c.missed.Add(int64(d.Missed) + 1)
		}
	}
	if a == nil || r.Notice == "" || a.direct && writeToStderr(r.PID, r.Notice) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.sent[r.Notice] && len(a.sent) < maxNotices {
		a.sent[r.Notice] = true
		a.send(wire.Event{Notice: r.Notice})
	}
}

// ask waits for the gateway's answer. ok is false if the command ends first.
func (c *Check) ask(command *noticeSink, q *wire.Question) (answer wire.Answer, ok bool) {
	answered := make(chan wire.Answer, 1)
	c.mu.Lock()
	c.questions[q.ID] = answered
	c.mu.Unlock()
	command.send(wire.Event{Question: q})
	select {
	case answer = <-answered:
		return answer, true
	case <-command.ended:
		c.Answer(wire.Answer{ID: q.ID}) // This only forgets the question.
		return answer, false
	}
}

// Answer passes on the gateway's answer to a question.
func (c *Check) Answer(answer wire.Answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answered := c.questions[answer.ID]; answered != nil {
		answered <- answer
		delete(c.questions, answer.ID)
	}
}
