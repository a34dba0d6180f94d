package sandbox

import (
	"context"
	"math"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/fault"
)

// ProvisionTimeout bounds a request to a provisioner that no caller waits for, or that is seen through if its caller leaves.
const ProvisionTimeout = 5 * time.Minute

// Use keeps the sandbox from being stopped as idle, until done is called. A call
// takes it before it asks for the runner.
func (s *Sandbox) Use() (done func()) {
	_ = s.users.Acquire(context.Background(), 1) // It waits only for the moment in which Expire takes the runner away.
	s.touch()
	return func() {
		s.touch()
		s.users.Release(1)
		if _, over := s.Oversize(); over {
			s.services.MeasureSoon() // The call may have freed space.
		}
	}
}

func (s *Sandbox) touch() {
	now := s.services.Clock.Now().UTC()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastUsed, s.measured = now, false
}

func (s *Sandbox) usage() (lastUsed time.Time, size provision.Size) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastUsed, s.size
}

// inTurn runs change once no other start, stop or removal is under way.
func (s *Sandbox) inTurn(ctx context.Context, change func() error) error {
	if s.turn.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer s.turn.Release(1)
	if s.removed {
		return Removed(s.Name)
	}
	return change()
}

// Removed is the error for a sandbox that was removed while a call held it.
func Removed(name string) error {
	return fault.New(fault.NotFound, "sandbox %s has been removed", name)
}

// save updates the sandbox's file in the state directory, if that is out of date. It needs the turn.
func (s *Sandbox) save(stopped bool) error {
	next := s.saved
	next.Stopped = stopped
	if next.LastUsed, _ = s.usage(); stopped == s.saved.Stopped && next.LastUsed.Equal(s.saved.LastUsed) {
		return nil
	}
	if err := s.services.Dir.SaveSandbox(s.Name, next); err != nil {
		return err
	}
	s.saved = next
	return nil
}

func (s *Sandbox) wake(ctx context.Context) error {
	return s.inTurn(ctx, func() error {
		if s.saved.Stopped {
			s.woken.Store(true)
		}
		// The file comes first, so that no crash leaves a container running that nothing will stop.
		if err := s.save(false); err != nil {
			return err
		}
		fresh, err := s.Spec().Provisioner.Start(ctx, s.Instance())
		if fresh { // Something else stopped it, such as an eviction.
			s.woken.Store(true)
		}
		return err
	})
}

// TakeWoken reports whether the sandbox has been woken from a stop since it was last asked.
func (s *Sandbox) TakeWoken() bool { return s.woken.Swap(false) }

// Stop ends all that runs in a sandbox that has a provisioner, until its next call.
func (s *Sandbox) Stop(ctx context.Context) error {
	return s.inTurn(ctx, func() error {
		s.Jobs.Cancel(func(string) error { return fault.New(fault.Unreachable, "the sandbox was stopped") })
		return s.shutDown(context.WithoutCancel(ctx), s.Link.Stop(nil), false)
	})
}

// Destroy has the provisioner delete the sandbox and its workspace.
func (s *Sandbox) Destroy(ctx context.Context) error {
	return s.inTurn(ctx, func() error { return s.shutDown(context.WithoutCancel(ctx), s.Link.Stop(nil), true) })
}

// shutDown stops or removes the sandbox once its runner is gone. It needs the turn.
func (s *Sandbox) shutDown(ctx context.Context, runnerGone <-chan struct{}, remove bool) error {
	<-runnerGone
	ctx, cancel := context.WithTimeout(ctx, ProvisionTimeout)
	defer cancel()
	p := s.Spec().Provisioner
	request := p.Stop
	if remove {
		request = p.Remove
	}
	if err := request(ctx, s.Instance()); err != nil {
		return fault.New(fault.Unreachable, "%v", err)
	}
	if s.removed = remove; remove {
		return nil
	}
	return s.save(true)
}

// An Expiry is what [Sandbox.Expire] did, and after how long without a call.
type Expiry struct {
	Stopped, Destroyed bool
	Idle               time.Duration
}

// Expire stops or destroys the sandbox if it has been idle for as long as its
// template allows. Otherwise it only saves the time of the last use.
func (s *Sandbox) Expire(ctx context.Context) (e Expiry, err error) {
	err = s.inTurn(ctx, func() error {
		if !s.users.TryAcquire(math.MaxInt64) {
			s.touch()
			return s.save(s.saved.Stopped)
		}
		spec := s.Spec()
		lastUsed, _ := s.usage()
		e.Idle = s.services.Clock.Since(lastUsed)
		e.Destroyed = spec.Unusable == nil && e.Idle >= spec.Template.RemoveAfter
		e.Stopped = !e.Destroyed && !s.saved.Stopped && e.Idle >= spec.Template.StopAfter
		if !e.Destroyed && !e.Stopped {
			s.users.Release(math.MaxInt64)
			return s.save(s.saved.Stopped)
		}
		runnerGone := s.Link.Stop(nil) // No call holds this runner, and the next call gets another.
		s.users.Release(math.MaxInt64)
		return s.shutDown(ctx, runnerGone, e.Destroyed)
	})
	return e, err
}

// BeginMeasure reports whether the workspace's size may have changed since it was last measured.
func (s *Sandbox) BeginMeasure() bool {
	_, runner, _ := s.Link.State() // What a command left running can write without any call.
	s.mu.Lock()
	defer s.mu.Unlock()
	due := !s.measured || runner != nil
	s.measured = true
	return due
}

// EndMeasure takes the workspace's size, if known is set.
func (s *Sandbox) EndMeasure(size provision.Size, known bool) {
	s.mu.Lock()
	wasOver := s.size.Over
	if s.measured = s.measured && known; known {
		s.size = size
	}
	s.mu.Unlock()
	if size.Over && !wasOver {
		s.Log.Warn("the workspace is over its size limit", "bytes", size.Bytes, "limit", size.Limit)
	}
}

// Oversize returns the workspace's size if that was over its limit when last measured.
func (s *Sandbox) Oversize() (_ provision.Size, over bool) {
	_, size := s.usage()
	return size, size.Over
}
