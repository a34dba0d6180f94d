package spawn

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// maxWaiting is how many denials are kept for a gateway that is slow to take them.
	maxWaiting = 256
	// maxNotices is how many different notices one command's stderr gets.
	maxNotices = 100
)

var errGone = errors.New("the runner's supervisor is gone")

// A Check is the worker's side of the spawn check. It is safe for concurrent use.
type Check struct {
	socket  *os.File
	orders  sender[order]
	answers chan string
	gone    chan struct{}
	active  atomic.Bool
	denials chan wire.Denial
	missed  atomic.Int64

	// asking is held from an order to its answer.
	asking sync.Mutex

	mu       sync.Mutex
	commands map[Tag]*audience // guarded by mu

	naming  sync.Mutex
	callers map[wire.Caller]int // guarded by naming
}

// An audience is the caller of a command that is still running.
type audience struct {
	mu   sync.Mutex
	tell func(notice string)
	told map[string]bool // guarded by mu
}

// NewCheck returns a check that is off until Start. The other end of socket is
// given to [Supervise].
func NewCheck(socket *os.File) *Check {
	c := &Check{
		socket: socket, orders: sender[order]{to: socket}, answers: make(chan string, 1), gone: make(chan struct{}),
		denials: make(chan wire.Denial, maxWaiting), commands: map[Tag]*audience{}, callers: map[wire.Caller]int{},
	}
	go c.listen()
	return c
}

// Gone is closed when the keeper is. From then on, no program can start.
func (c *Check) Gone() <-chan struct{} { return c.gone }

// Denials carries every denial, also of a process that has outlived its command.
func (c *Check) Denials() <-chan wire.Denial { return c.denials }

func (c *Check) listen() {
	defer close(c.gone)
	for replies := wire.Decoding.NewDecoder(c.socket); ; {
		var r reply
		switch err := replies.Decode(&r); {
		case err != nil:
			return
		case r.Report != nil:
			go c.pass(r.Report)
		default:
			c.answers <- r.Error
		}
	}
}

func (c *Check) ask(o order) error {
	c.asking.Lock()
	defer c.asking.Unlock()
	c.orders.send(o)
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
	return c.ask(order{Lock: &lock})
}

// SetRules returns once programs are judged by the new rules, whenever their parents started.
func (c *Check) SetRules(rules wire.SpawnCheck) error {
	if !c.active.Load() {
		return nil
	}
	return c.ask(order{Rules: &rules})
}

// Begin returns the tag for the command on a stream. Until [Check.End], tell
// gets each of the command's notices, once.
func (c *Check) Begin(caller wire.Caller, stream uint32, tell func(notice string)) (Tag, error) {
	if !c.active.Load() {
		return Tag(stream), nil
	}
	index, err := c.name(caller)
	if err != nil {
		return 0, err
	}
	tag := newTag(index, stream)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commands[tag] = &audience{tell: tell, told: map[string]bool{}}
	return tag, nil
}

// End says that a command's caller no longer listens.
func (c *Check) End(tag Tag) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.commands, tag)
}

// name tells the keeper of a caller the first time only, so a warm call sends it nothing.
func (c *Check) name(caller wire.Caller) (int, error) {
	c.naming.Lock()
	defer c.naming.Unlock()
	index, known := c.callers[caller]
	if !known {
		if err := c.ask(order{Caller: &caller}); err != nil {
			return 0, err
		}
		index = len(c.callers)
		c.callers[caller] = index
	}
	return index, nil
}

func (c *Check) pass(r *report) {
	defer c.orders.send(order{Release: &r.Exec})
	if d := r.Denial; d != nil {
		d.Missed = int(c.missed.Swap(0))
		select {
		case c.denials <- *d:
		default:
			c.missed.Add(int64(d.Missed) + 1)
		}
	}
	c.mu.Lock()
	a := c.commands[r.Tag]
	c.mu.Unlock()
	if a == nil || r.Notice == "" {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.told[r.Notice] && len(a.told) < maxNotices {
		a.told[r.Notice] = true
		a.tell(r.Notice)
	}
}
