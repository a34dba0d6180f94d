// Package call owns the one path that every act of a client takes, whichever
// door it came by. [Caller.Do] admits, authorises, decides, records, runs and
// masks. An operation only fills in an [Op], and cannot leave a step out.
package call

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway/internal/clients"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// Services are what all the calls of a gateway share.
type Services struct {
	Limiter *clients.Limiter
	// Recorder takes the lines that belong to no sandbox.
	Recorder *events.Recorder
	Metrics  *metrics.Metrics
	Clock    clockwork.Clock
}

// A Caller is a client that has proved who it is, at one door.
type Caller struct {
	*Services
	Client config.Client
	Door   string
}

// An Op is one act of a client.
type Op struct {
	// Entry says what is asked, for the record. Event is audit.Call for the use of
	// a tool, which the policy must judge and which gets a second line for its result.
	Entry audit.Entry
	// Who may do it. Nil is nobody.
	Who Role
	// Record says when Entry is written.
	Record Recording
	// Urgent lets an operator past the limits and the drain.
	Urgent bool
	// OnCheckpoints is set for work on checkpoints themselves, which does not count as the sandbox's first call.
	OnCheckpoints bool
	// Stdout and Stderr, if they are not nil, get what Run writes to the [Call]'s
	// writers, in the form that Output gives.
	Stdout, Stderr io.Writer
	Output         Output

	// Decide, which may be nil, checks the input and hands each act to
	// [Call.Enforce]. It may wait, such as for a session's turn: nothing has started
	// by then, and no other call is held up.
	Decide func(context.Context, *Call) error
	// Run does the work.
	Run func(context.Context, *Call) error
}

// A Recording is when an operation that goes ahead is written to the record. One that is refused always is.
type Recording int

const (
	// Before writes the line first, and refuses the operation if that fails.
	Before Recording = iota
	// BeforeIfPossible is for what must work with a full disk, such as closing a lock.
	BeforeIfPossible
	// After writes one line once the outcome is known.
	After
	// OnlyFailure is for what changes nothing that matters, such as reading metrics.
	OnlyFailure
)

// An Output is what becomes of the bytes that an operation writes.
type Output int

const (
	// Masked hides the sandbox's secrets.
	Masked Output = iota
	// Rendered does too, and keeps only what a terminal would finally show.
	Rendered
	// Exact changes nothing.
	Exact
)

// ErrDecideAgain is what Run returns if nothing has started, and the operation has changed.
var ErrDecideAgain = errors.New("the operation must be decided again")

// Do carries out op in s, which is nil for an operation on the gateway as a whole.
// The error has s's secrets hidden.
func (c Caller) Do(ctx context.Context, s *sandbox.Sandbox, op Op) (err error) {
	if !op.Urgent || !c.Client.Operator {
		var done func()
		if ctx, done, err = c.Admit(ctx); err != nil {
			return err
		}
		defer done()
	}
	call := c.begin(s, op)
	defer func() {
		err = call.end(err)
		for _, release := range slices.Backward(call.deferred) {
			release()
		}
	}()
	if op.Who == nil {
		return fault.New(fault.Internal, "the operation does not say who may do it")
	}
	if err := op.Who(c.Client, s); err != nil {
		return err
	}
	for {
		if err := call.decide(ctx); err != nil {
			return err
		}
		if call.isTool() && call.Runner != nil && !op.OnCheckpoints {
			if _, err := s.FirstCheckpoint(ctx, call.Runner, c.Client.Name, audit.FirstCall); err != nil {
				return err
			}
		}
		if err := call.recordDecision(); err != nil {
			return err
		}
		if err := op.Run(ctx, call); !errors.Is(err, ErrDecideAgain) {
			return err
		}
		call.approved = nil // That was for the operation as it stood.
	}
}

// Fail records a request for a tool that cannot become an operation because of err, and returns that masked.
func (c Caller) Fail(ctx context.Context, s *sandbox.Sandbox, tool string, err error) error {
	return c.Do(ctx, s, Op{Entry: audit.Entry{Event: audit.Call, Tool: tool}, Who: Anyone, Decide: func(context.Context, *Call) error { return err }})
}

// Admit is the first step of Do, for a door that takes it before it reads a request's body.
func (c Caller) Admit(ctx context.Context) (_ context.Context, done func(), err error) {
	if ctx, done, err = c.Limiter.Admit(ctx, c.Client.Name); err != nil {
		return nil, nil, c.Refuse(err)
	}
	return ctx, done, nil
}

// Refuse records a request that was turned away before it named an operation, and returns err.
// The Caller's Client is the zero value if the request did not prove who sent it.
func (c Caller) Refuse(err error) error {
	f := fault.From(err)
	_, _ = c.Recorder.RecordWithin(events.Quota{Kind: string(f.Code), Client: c.Client.Name}, audit.Entry{
		Event: audit.Refused, Client: c.Client.Name, Door: c.Door, Error: string(f.Code), Reason: f.Message,
	})
	return err
}

// NewID returns an id that joins a decision in the record to its result.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }
