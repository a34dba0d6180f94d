package pool

// This file has the work of one slot: to keep one sandbox ready, and to replace it when it is taken.

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

const (
	// refillDelay lets a client's first command run before the replacement of its sandbox competes for the CPU.
	refillDelay = 100 * time.Millisecond
	// The pause after a failure doubles from minPause to maxPause.
	minPause = time.Second
	maxPause = time.Minute
	// maxFailures is how often in a row a runner may fail to start, or to last, before its sandbox is replaced.
	maxFailures = 5
	// requestTimeout bounds a start or a removal. A creation has no bound, since it may pull a large image.
	requestTimeout = 5 * time.Minute
)

// runSlot keeps a sandbox ready until ctx ends. name, unless it is empty, is one that exists already.
func (p *pool[R]) runSlot(ctx context.Context, name string) {
	for pause := minPause; name != "" || ctx.Err() == nil; name = "" {
		if name == "" {
			name = p.create(ctx)
		}
		if name != "" && p.keep(ctx, name) {
			pause = minPause
			p.sleep(ctx, refillDelay)
		} else {
			pause = p.sleep(ctx, pause)
		}
	}
}

// keep offers a sandbox, with a new runner whenever one is lost, and reports whether
// it was claimed. If it is faulty, or ctx ends first, keep removes it.
func (p *pool[R]) keep(ctx context.Context, name string) bool {
	for pause, failures := minPause, 0; ctx.Err() == nil && failures < maxFailures; failures++ {
		if runner, err := p.start(ctx, name); err != nil {
			p.report(ctx, err)
		} else {
			p.failing.Store(false)
			began := p.config.Clock.Now()
			end := p.offer(ctx, name, runner)
			if end == claimed {
				return true
			}
			if runner.Close(); end == discarded {
				break
			}
			if p.config.Clock.Since(began) > maxPause {
				pause, failures = minPause, 0
			}
		}
		pause = p.sleep(ctx, pause)
	}
	p.remove(p.template, name)
	return false
}

// create returns the name of a new sandbox. If it fails, it leaves none and returns "".
func (p *pool[R]) create(ctx context.Context) string {
	if p.starting.Acquire(ctx, 1) != nil {
		return ""
	}
	defer p.starting.Release(1)
	name, saved := namePrefix+strings.ToLower(rand.Text()[:12]), state.Warm{Sandbox: p.config.Record(p.template)}
	if err := p.config.Dir.SaveWarm(name, saved); err != nil {
		p.report(ctx, err)
		return ""
	}
	err := p.withProvisioner(p.template, func(provisioner provision.Provisioner) error { return provisioner.Create(ctx, name, "", nil) })
	if saved.Fingerprint = p.fingerprint; err == nil {
		err = p.config.Dir.SaveWarm(name, saved)
	}
	if err != nil {
		p.report(ctx, err)
		p.remove(p.template, name) // A provisioner that lost its engine could not clear up.
		return ""
	}
	return name
}

// start makes sure that a sandbox runs, and starts a runner in it.
func (p *pool[R]) start(ctx context.Context, name string) (runner R, err error) {
	if err := p.starting.Acquire(ctx, 1); err != nil {
		return runner, err
	}
	defer p.starting.Release(1)
	err = p.withProvisioner(p.template, func(provisioner provision.Provisioner) (err error) {
		starting, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if _, err = provisioner.Start(starting, name); err == nil {
			runner, err = p.config.StartRunner(ctx, provisioner.Settings(name))
		}
		return err
	})
	return runner, err
}

// report logs the first of a run of failures.
func (p *pool[R]) report(ctx context.Context, err error) {
	if ctx.Err() == nil && !p.failing.Swap(true) {
		p.config.Log.Warn("cannot fill the warm pool, and will keep trying", "template", p.template.Name, "error", err)
	}
}

// offer lets callers take a sandbox until one claims or discards it, its runner is lost, or ctx ends.
func (p *pool[R]) offer(ctx context.Context, name string, runner R) outcome {
	ready := p.config.Ready.WithLabelValues(p.template.Name)
	ready.Inc()
	defer ready.Dec()
	for {
		s := &Sandbox[R]{Name: name, Runner: runner, dir: p.config.Dir, released: make(chan struct{})}
		select {
		case p.ready <- s:
			if <-s.released; s.outcome != unused {
				return s.outcome
			}
		case <-runner.Lost():
			return unused
		case <-ctx.Done():
			return unused
		}
	}
}

// remove deletes a sandbox and then its file. It keeps trying until Close, which leaves the sandbox to the next run.
func (p *Pools[R]) remove(t config.Template, name string) {
	for pause := minPause; p.ctx.Err() == nil; pause = p.sleep(p.ctx, pause) {
		ctx, cancel := context.WithTimeout(p.ctx, requestTimeout)
		err := p.withProvisioner(t, func(provisioner provision.Provisioner) error { return provisioner.Remove(ctx, name) })
		if cancel(); err == nil {
			err = p.config.Dir.RemoveWarm(name)
		}
		if err == nil {
			return
		}
		if pause == minPause && !errors.Is(err, context.Canceled) {
			p.config.Log.Warn("cannot remove a warm sandbox, and will keep trying", "template", t.Name, "error", err)
		}
	}
}

func (p *Pools[R]) withProvisioner(t config.Template, use func(provision.Provisioner) error) error {
	provisioner, err := p.config.NewProvisioner(t)
	if err != nil {
		return err
	}
	defer func() { _ = provisioner.Close() }()
	return use(provisioner)
}

// sleep waits for pause or until ctx ends, and returns the pause that should follow.
func (p *Pools[R]) sleep(ctx context.Context, pause time.Duration) time.Duration {
	select {
	case <-p.config.Clock.After(pause):
	case <-ctx.Done():
	}
	return min(2*pause, maxPause)
}
