package link

// This file reaches the runner of an earlier link, which still has jobs. The current
// runner relays a stream to its socket, and a session of its own runs inside that stream.

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// An attachment is one attempt to reach an earlier runner. Its runner and err are set when done is closed.
type attachment struct {
	done   chan struct{}
	runner *Runner
	err    error
}

// live reports whether the attachment is under way or in use.
func (a *attachment) live() bool {
	select {
	case <-a.done:
		return a.err == nil && !a.runner.session.IsClosed()
	default:
		return true
	}
}

// earlierRunner returns the runner at address, and attaches to it through current if need be.
func (l *Link) earlierRunner(ctx context.Context, current *Runner, address wire.RunnerAddress) (*Runner, error) {
	current.earlierMu.Lock()
	a := current.earlier[address.Name]
	if a == nil || !a.live() {
		a = &attachment{done: make(chan struct{})}
		current.earlier[address.Name] = a
		go func() {
			defer close(a.done)
			a.runner, a.err = l.attach(current, address)
		}()
	}
	current.earlierMu.Unlock()
	select {
	case <-a.done:
		return a.runner, a.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (l *Link) attach(current *Runner, address wire.RunnerAddress) (_ *Runner, err error) {
	// The relay outlasts l.ctx, so that a link that is closing can still tell the runner to leave.
	e, err := current.open(context.Background(), wire.Request{Attach: &address}, maxOutputEvent, deadline{})
	if err != nil {
		return nil, err
	}
	relay := &relayStream{exchange: e}
	ctx, cancel := context.WithTimeoutCause(l.ctx, setupTimeout, errors.New("the job's runner did not answer in time"))
	defer cancel()
	defer context.AfterFunc(ctx, e.Reset)()
	defer func() {
		if err != nil {
			_ = relay.Close() // This also ends a session inside it.
		}
	}()
	if err := l.answerChallenge(relay, current.setupID); err != nil {
		return nil, err
	}
	r := &Runner{sandbox: l.config.Sandbox, Info: wire.Info{Address: address, SpawnCheck: l.config.Rules() != nil}}
	if r.session, err = wire.GatewaySide(countedStream{relay, &r.reads}, current.hasTunnel); err != nil {
		return nil, err
	}
	if current.hasTunnel {
		go l.serveTunnel(r.session)
	}
	_, known := l.config.Jobs()
	if _, err := r.ask(ctx, wire.Request{Resume: &wire.Resume{Jobs: known}}, nil); err != nil {
		return nil, err
	}
	return r, l.startSpawnCheck(ctx, r)
}

func (l *Link) answerChallenge(runner io.ReadWriter, setupID string) error {
	greeting := make([]byte, 1+wire.ChallengeSize)
	if _, err := io.ReadFull(runner, greeting); err != nil {
		return err
	}
	if greeting[0] != wire.JobsVersion {
		return fault.New(fault.NotFound, "its runner keeps jobs in version %d, and this gateway in version %d", greeting[0], wire.JobsVersion)
	}
	signature, err := l.config.Sign(wire.AttachMessage(setupID, greeting[1:]))
	if err == nil {
		_, err = runner.Write(signature)
	}
	return err
}

// dismissEarlier ends the earlier runners that are attached through r, with their jobs.
func (r *Runner) dismissEarlier(ctx context.Context) {
	var leaving sync.WaitGroup
	r.earlierMu.Lock()
	for _, a := range r.earlier {
		leaving.Go(func() {
			select {
			case <-a.done:
				if a.err == nil {
					_, _ = a.runner.ask(ctx, wire.Request{Leave: &wire.Leave{KeepHome: true}}, nil) // One that misses this ends after its grace time.
				}
			case <-ctx.Done():
			}
		})
	}
	r.earlierMu.Unlock()
	leaving.Wait()
}

// A relayStream is the byte stream that an Attach request carries.
type relayStream struct {
	exchange *exchange
	unread   []byte
}

func (s *relayStream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		event, err := s.exchange.next()
		if err != nil {
			return 0, err
		}
		if event.Done {
			return 0, fault.New(fault.Unreachable, "the job's runner hung up")
		}
		s.unread = event.Data
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *relayStream) Write(p []byte) (int, error) {
	if err := s.exchange.Send(wire.Input{Data: p}); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *relayStream) Close() error {
	s.exchange.close()
	return nil
}
