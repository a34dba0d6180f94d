// Package spawn judges every program that descends from a command, as it starts.
//
// The runner's worker installs a seccomp filter, which all its descendants inherit. The filter
// blocks each execve until the supervisor process answers. The supervisor has no filter, and never
// waits for the worker while it decides, because a Go process may stall while one of its own
// children is blocked. [Check] is the worker's side, and [Supervise] is the supervisor's.
package spawn

import (
	"io"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// Config holds the settings of the spawn check.
type Config struct {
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

// caller returns the caller's index in supervisor.callers. It is out of range if t is not a valid tag.
func (t Tag) caller() uint64 { return uint64(t^tagBase) >> 32 }

// A request goes from the worker to the supervisor, and has one field set. Each but Release is
// answered before the next is sent.
type request struct {
	// Start is followed, if it is accepted, by one byte that carries the filter's listener.
	Start   *startRequest    `cbor:",omitempty"`
	Lock    *wire.Lock       `cbor:",omitempty"`
	Rules   *wire.SpawnCheck `cbor:",omitempty"`
	Caller  *wire.Caller     `cbor:",omitempty"`
	Release *heldExec        `cbor:",omitempty"`
}

type startRequest struct {
	Config Config
	// Worker is the worker's pid. Probe is an address in it, which the supervisor reads to test that it
	// may read its descendants' memory.
	Worker int
	Probe  uint64
}

// A reply goes from the supervisor to the worker. Without a Report, it answers a request.
type reply struct {
	Report *report `cbor:",omitempty"`
	Error  string  `cbor:",omitempty"`
}

// A report describes an exec that was denied or needs a notice. The exec stays blocked until the
// worker has forwarded the report, so the caller gets it before the command's result.
type report struct {
	Exec heldExec
	Tag  Tag
	// PID is the process that makes the exec.
	PID int
	// Notice, if it is set, is for the command's stderr.
	Notice string
	Denial *wire.Denial
	// Question, if it is set, is put to the gateway while the command runs. The answer then takes the place of Notice and Denial.
	Question *wire.Question
}

// A heldExec identifies a blocked exec, and says whether to refuse it.
type heldExec struct {
	ID     uint64
	Refuse bool
}

// A sender lets any number of goroutines write messages of one type.
type sender[T request | reply] struct {
	mu sync.Mutex
	to io.Writer
}

// send writes one message. It ignores errors, since the socket's reader sees the same failure.
func (s *sender[T]) send(message T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = cbor.NewEncoder(s.to).Encode(message)
}
