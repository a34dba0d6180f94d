package wire

import (
	"errors"
	"sync"

	"github.com/libp2p/go-yamux/v5"
)

// A stream's window is how much may be on its way or unread, so it bounds what is buffered for a reader that
// has stalled. It grows while it is what holds the stream back. Only half of it is sure to be in use, so
// keeping up with the 2 MiB of an SSH channel takes more than twice that.
const (
	initialWindow = 1 << 20
	maxWindow     = 8 << 20
	// maxGrowth is how much all the windows of a session may have grown by.
	maxGrowth = 16 << 20
)

// openingPriority is the priority with which yamux reserves memory for a new stream, and not for growth.
const openingPriority = 255

var errNoGrowth = errors.New("the session's windows have grown as far as they may")

// A windowBudget shares maxGrowth among the streams of a session.
type windowBudget struct {
	mu   sync.Mutex
	used int // guarded by mu
}

func (b *windowBudget) newShare() (yamux.MemoryManager, error) { return &windowShare{budget: b}, nil }

// A windowShare is what one stream has taken of the budget, whose mutex guards it.
type windowShare struct {
	budget *windowBudget
	used   int
	done   bool
}

func (s *windowShare) ReserveMemory(size int, priority uint8) error {
	if priority == openingPriority {
		return nil
	}
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	if s.done || s.budget.used+size > maxGrowth {
		return errNoGrowth
	}
	s.used += size
	s.budget.used += size
	return nil
}

// ReleaseMemory does nothing, since a window never shrinks.
func (*windowShare) ReleaseMemory(int) {}

func (s *windowShare) Done() {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.budget.used -= s.used
	s.used, s.done = 0, true
}
