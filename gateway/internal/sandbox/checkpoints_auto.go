package sandbox

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/checkpoints"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// checkpointRule is the rule id of a command that is refused for want of a checkpoint.
	checkpointRule = "checkpoint_failed"
	// checkpointTimeout bounds a checkpoint that nobody asked for, since calls wait for it.
	checkpointTimeout = 3 * time.Minute
	// A call's checkpoint stands for its later programs for callCover, so that one undo reverts the whole call.
	callCover = 10 * time.Second
	// Removals by one parent that are less than loopGap apart share a checkpoint.
	loopGap = time.Second
	// Checkpoints of one run or terminal that are less than seriesGap apart are a series, for up to callCover.
	// One undo goes back to the first, as after git reset --hard; git clean -fd.
	seriesGap = 2 * time.Second

	checkpointRemedy = "The operator can ignore large directories in .gitignore, raise checkpoints.max_size (with no file, --checkpoints-max-size), " +
		"or do without by checkpoints.auto: false (--no-checkpoints)."
)

// A firstCheckpoint is the attempt that precedes the first call in a workspace.
type firstCheckpoint struct {
	backend   *backend
	workspace string
	done      chan struct{}
	// err is set before done is closed.
	err error
	// warned is set once a caller has been told of err.
	warned atomic.Bool
}

// AutoCheckpoints reports whether checkpoints are taken without anyone asking.
func (spec *Spec) AutoCheckpoints() bool { return spec.Config.AutoCheckpoints(spec.Sandbox) }

// isWholeMachine reports whether the workspace is /, as in an image that names none, and nobody chose to have that copied.
func (s *Sandbox) isWholeMachine(runner *link.Runner) bool {
	return runner.Info.WorkingDir == "/" && !s.Spec().Checkpoints.Auto
}

// FirstCheckpoint returns once the checkpoint before the first call has been tried, and reports whether this
// call took it. The call goes ahead without one, so the only error is that ctx ended. The attempt then goes on.
func (s *Sandbox) FirstCheckpoint(ctx context.Context, runner *link.Runner, client, reason string) (taken bool, err error) {
	spec := s.Spec()
	if !spec.AutoCheckpoints() {
		return false, nil
	}
	first, mine := s.first.Load(), false
	for first == nil || first.backend != spec.backend && first.workspace != spec.workspace() {
		next := &firstCheckpoint{backend: spec.backend, workspace: spec.workspace(), done: make(chan struct{})}
		if mine = s.first.CompareAndSwap(first, next); mine {
			go s.takeFirst(next, runner, checkpoints.Options{Reason: reason, Client: client, Auto: true, Kept: true})
			first = next
		} else {
			first = s.first.Load()
		}
	}
	select {
	case <-first.done:
		return mine && first.err == nil, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

func (s *Sandbox) takeFirst(first *firstCheckpoint, runner *link.Runner, options checkpoints.Options) {
	defer close(first.done)
	if s.isWholeMachine(runner) {
		s.Log.Warn("no checkpoints are taken, because the working directory is /: set working_dir")
		return
	}
	if _, first.err = s.takeAuto(context.Background(), runner, options); first.err == nil {
		return
	}
	s.Log.Warn("the first checkpoint failed, so the workspace cannot be put back as it is now", "error", first.err)
	if fault.From(first.err).Code == fault.Unreachable {
		s.first.CompareAndSwap(first, nil) // The next runner may do better.
	}
}

// TakeCheckpointWarning returns, once, a line that says that the first checkpoint failed. Otherwise it returns "".
func (s *Sandbox) TakeCheckpointWarning() string {
	if first := s.first.Load(); first != nil {
		select {
		case <-first.done:
			if first.err != nil && !first.warned.Swap(true) {
				return fmt.Sprintf("sandgate: no checkpoint could be taken, so changes cannot be undone: %v. %s", first.err, checkpointRemedy)
			}
		default:
		}
	}
	return ""
}

func (s *Sandbox) takeAuto(ctx context.Context, runner *link.Runner, options checkpoints.Options) (id string, err error) {
	tooSlow := fault.New(fault.TooLarge, "the workspace was not copied within %v", checkpointTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, checkpointTimeout, tooSlow)
	defer cancel()
	taken, err := s.Checkpoint(ctx, runner, options)
	if err != nil && ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return taken.ID, err
}

// A Discards takes the checkpoints that one command needs before it discards work. It is safe for concurrent use.
type Discards struct {
	sandbox *Sandbox
	runner  *link.Runner
	client  string
	// lasting is set for an agent or a terminal, whose programs are commands in their own right.
	lasting bool

	// turn is full while a checkpoint is considered. It guards the fields below.
	turn chan struct{}
	// taken is when the last one ended, and asked when parent last started a program that it stands for.
	taken, asked time.Time
	parent       int
	// series is the first checkpoint of the latest series, and seriesBegan when that ended.
	series      string
	seriesBegan time.Time
}

// NewDiscards returns the Discards of a command. lasting is set if it runs other commands, as an agent or a terminal does.
func (s *Sandbox) NewDiscards(runner *link.Runner, client string, lasting bool) *Discards {
	return &Discards{sandbox: s, runner: runner, client: client, lasting: lasting, turn: make(chan struct{}, 1)}
}

// Taken notes, before the command starts, that a checkpoint has just been taken for it.
func (d *Discards) Taken() { d.taken = d.sandbox.services.Clock.Now() }

// Before returns nil once there is a checkpoint from before the discard, and otherwise its refusal.
func (d *Discards) Before(ctx context.Context, discard wire.Discard) error {
	s := d.sandbox
	if !s.Spec().AutoCheckpoints() || s.isWholeMachine(d.runner) {
		return nil
	}
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	clock := s.services.Clock
	inLoop := discard.Parent != 0 && discard.Parent == d.parent && clock.Since(d.asked) < loopGap && clock.Since(d.taken) < callCover
	if !inLoop && (d.lasting || clock.Since(d.taken) >= callCover) {
		if clock.Since(d.asked) >= seriesGap || clock.Since(d.seriesBegan) >= callCover {
			d.series = ""
		}
		id, err := s.takeAuto(ctx, d.runner, checkpoints.Options{Reason: audit.BeforeDiscard + discard.Command, Client: d.client, Auto: true, Follows: d.series})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return Denial(checkpointRule, fmt.Sprintf("This would discard work, and no checkpoint could be taken first: %v. %s", err, checkpointRemedy), discard.Command)
		}
		if d.taken = clock.Now(); d.series == "" {
			d.series, d.seriesBegan = id, d.taken
		}
	}
	d.parent, d.asked = discard.Parent, clock.Now()
	return nil
}

// Answering returns a function that answers the spawn check's requests for a checkpoint, and leaves
// its other questions to ask. All of a question comes from the untrusted runner.
func (d *Discards) Answering(ctx context.Context, ask func(wire.Question) error) func(wire.Question) error {
	return func(q wire.Question) error {
		if q.Discard == nil {
			if ask == nil {
				return link.AnswerUnexpected(q)
			}
			return ask(q)
		}
		discard := *q.Discard
		discard.Command = fmt.Sprintf("%.301s", discard.Command)
		err := d.Before(ctx, discard)
		if err == nil {
			return nil
		}
		f := *fault.From(err)
		if f.Rule != "" {
			_, _ = d.sandbox.Recorder.RecordWithin(events.Quota{Kind: audit.Spawn}, audit.Entry{
				Event: audit.Spawn, Client: d.client, Command: discard.Command, Verdict: audit.Deny, Rule: f.Rule,
			})
		}
		return err
	}
}

// strayDiscards are the Discards of the processes that have outlived their commands, for the newest runner.
type strayDiscards struct {
	mu       sync.Mutex
	discards *Discards // guarded by mu
}

func (s *Sandbox) answerStray(runner *link.Runner, q wire.Question) error {
	s.strays.mu.Lock()
	d := s.strays.discards
	if d == nil || d.runner != runner {
		d = s.NewDiscards(runner, "", true)
		s.strays.discards = d
	}
	s.strays.mu.Unlock()
	return d.Answering(context.Background(), nil)(q)
}
