// Package spawn judges every program that descends from a command, as it starts.
//
// The runner's worker puts a seccomp filter on itself, which all that it starts
// inherits, and which holds each execve until the keeper answers. The keeper has
// no filter, and never waits for the worker while it judges: a Go process cannot
// be relied on to run while one of its own children is held. [Check] is the
// worker's side, and [Supervise] the keeper's.
package spawn

import (
	"io"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// Config is what the supervisor judges by.
type Config struct {
	Rules wire.SpawnCheck
	// Scope holds what is the same for every command.
	Scope policy.Scope
	// TagVariable names the variable whose value, in a command's first
	// environment, ends in a dot and the command's [Tag].
	TagVariable string
	// Confined is set where write confinement also keeps sudo from working.
	Confined bool
}

// A Tag names a command and its caller. Every process carries its command's tag
// as its limit on file locks, which Linux does not enforce. Unlike a variable, a
// session or a parent, a limit stays through env -i, setsid and a double fork.
type Tag uint64

const (
	// workerTag is on the worker, and so on a command until its first exec. It is
	// above every other tag, since a limit can only be lowered.
	workerTag Tag = 1 << 62
	tagBase   Tag = 1 << 61
)

func newTag(caller int, stream uint32) Tag { return tagBase | Tag(caller)<<32 | Tag(stream) }

// caller is an index into the callers that the supervisor was told of, or out of their range.
func (t Tag) caller() uint64 { return uint64(t^tagBase) >> 32 }

// An order goes from the worker to the keeper, and has one field set. Each but
// Release is answered before the next is sent.
type order struct {
	// Start is followed, if it is accepted, by one byte that carries the filter's listener.
	Start   *start           `cbor:",omitempty"`
	Lock    *wire.Lock       `cbor:",omitempty"`
	Rules   *wire.SpawnCheck `cbor:",omitempty"`
	Caller  *wire.Caller     `cbor:",omitempty"`
	Release *held            `cbor:",omitempty"`
}

type start struct {
	Config Config
	// Worker and Probe are a process id and an address in it, at which the keeper
	// can find out whether it may read its descendants' memory.
	Worker int
	Probe  uint64
}

// A reply goes from the keeper to the worker. Without a Report it answers an order.
type reply struct {
	Report *report `cbor:",omitempty"`
	Error  string  `cbor:",omitempty"`
}

// A report is news of an exec, which is held until the worker has passed the
// news on. So it reaches the caller before the command's result does.
type report struct {
	Exec held
	Tag  Tag
	// Notice, if it is set, is for the command's stderr.
	Notice string
	Denial *wire.Denial
}

// held is an exec that waits, and what is to come of it.
type held struct {
	ID     uint64
	Refuse bool
}

// A sender lets any number of goroutines write messages of one type.
type sender[T order | reply] struct {
	mu sync.Mutex
	to io.Writer
}

// send has no result: the reader of the same socket sees it break.
func (s *sender[T]) send(message T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = cbor.NewEncoder(s.to).Encode(message)
}
