package registry

// This file has the background work for sandboxes from templates: stopping idle
// ones, measuring workspaces, and finding those that a crash left with no file.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/pool"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	// These bound how often a sandbox is checked for being idle. A crash forgets at most that much of its use.
	minIdleInterval = 50 * time.Millisecond
	maxIdleInterval = time.Minute
	measureInterval = time.Minute
	// After a measurement, the next waits at least this many times as long as that took.
	measureBackoff = 10
	// adoptInterval is the wait before an engine that was down is asked again.
	adoptInterval = time.Minute
)

// start connects to a sandbox that has joined the registry, and watches it if it can be idle.
func (r *Registry) start(s *sandbox.Sandbox) {
	if s.Connect(); s.Origin.Template == "" {
		return
	}
	interval := func() time.Duration {
		t := s.Spec().Template
		return min(max(min(t.StopAfter, t.RemoveAfter)/4, minIdleInterval), maxIdleInterval)
	}
	current := interval()
	ticker := r.services.Clock.NewTicker(current)
	r.background.Go(func() {
		defer ticker.Stop()
		for failing := false; ; {
			err := r.expire(s)
			if r.ctx.Err() != nil || err != nil && fault.From(err).Code == fault.NotFound {
				return
			}
			if err != nil && !failing {
				s.Log.Warn("cannot look after an idle sandbox, and will keep trying", "error", err)
			}
			if failing = err != nil; current != interval() {
				current = interval()
				ticker.Reset(current)
			}
			select {
			case <-ticker.Chan():
			case <-s.Closed():
				return
			case <-r.ctx.Done():
			}
		}
	})
}

func (r *Registry) expire(s *sandbox.Sandbox) error {
	if s.Spec().Provisioner == nil {
		return nil
	}
	expiry, err := s.Expire(r.ctx)
	why := audit.Entry{Reason: fmt.Sprint("it was idle for ", expiry.Idle.Round(time.Second))}
	switch {
	case err != nil:
	case expiry.Stopped:
		announce(s, "stop", why)
	case expiry.Destroyed:
		announce(s, "remove", why)
		return r.forget(s)
	}
	return err
}

func (r *Registry) measureSoon() {
	select {
	case r.measureNow <- struct{}{}:
	default:
	}
}

func (r *Registry) watchSizes() {
	clock := r.services.Clock
	ticker := clock.NewTicker(measureInterval)
	r.background.Go(func() {
		defer ticker.Stop()
		for r.ctx.Err() == nil {
			select {
			case <-clock.After(measureBackoff * r.measure()):
			case <-r.ctx.Done():
			}
			select {
			case <-ticker.Chan():
			case <-r.measureNow:
			case <-r.ctx.Done():
			}
		}
	})
}

// measure asks once for each template that has a size limit and a sandbox whose size may have changed.
func (r *Registry) measure() (took time.Duration) {
	type source struct{ template, engine string }
	due := map[source][]*sandbox.Sandbox{}
	for _, s := range r.All() {
		if t := s.Spec().Template; t.SizeLimit != "" && s.BeginMeasure() {
			due[source{t.Name, t.Host}] = append(due[source{t.Name, t.Host}], s)
		}
	}
	for from, sandboxes := range due {
		began := r.services.Clock.Now()
		ctx, cancel := context.WithTimeout(r.ctx, sandbox.ProvisionTimeout)
		sizes, err := sandboxes[0].Spec().Provisioner.Sizes(ctx)
		cancel()
		if took += r.services.Clock.Since(began); err != nil && r.ctx.Err() == nil {
			r.services.Log.Warn("cannot measure workspaces", "template", from.template, "error", err)
		}
		for _, s := range sandboxes {
			size, known := sizes[s.Instance()]
			s.EndMeasure(size, known)
		}
	}
	return took
}

func hasTemplate(templates []config.Template, t config.Template) bool {
	return slices.ContainsFunc(templates, func(other config.Template) bool {
		return other.Name == t.Name && other.Host == t.Host && sameCluster(other, t)
	})
}

// adoptForNew runs adopt for each template that is not in old, until its engine has answered.
func (r *Registry) adoptForNew(templates, old []config.Template) {
	for _, t := range templates {
		if hasTemplate(old, t) {
			continue
		}
		r.background.Go(func() {
			for first := true; r.ctx.Err() == nil && hasTemplate(r.Config().Templates, t); first = false {
				err := r.adopt(withResolvedCluster(t))
				if err == nil {
					return
				}
				if first && r.ctx.Err() == nil {
					r.services.Log.Warn("cannot look for a template's sandboxes yet", "template", t.Name, "error", err)
				}
				select {
				case <-r.services.Clock.After(adoptInterval):
				case <-r.ctx.Done():
				}
			}
		})
	}
}

// adopt adds the sandboxes that a template's provisioner has and the registry
// has not, as after a crash during their creation.
func (r *Registry) adopt(t config.Template) error {
	p, err := r.newProvisioner(t)
	if err != nil {
		return err
	}
	defer func() { _ = p.Close() }()
	ctx, cancel := context.WithTimeout(r.ctx, sandbox.ProvisionTimeout)
	defer cancel()
	found, err := p.List(ctx)
	for _, instance := range found {
		if pool.Made(instance) {
			// In this order, since a sandbox joins the registry before it leaves its pool.
			if r.pools.Has(instance.Name) || r.hasInstance(instance.Name) {
				continue
			}
			instance.Owner = unknownOwner
		}
		// As an operator, since no limit should cost a client its workspace.
		owner := config.Client{Name: instance.Owner, Operator: true}
		s, failure := r.add(owner, instance.Name, r.newRecord(t, instance.Running), func(s *sandbox.Sandbox) error {
			still, err := p.List(ctx) // It may have been removed before the name was taken.
			if err != nil {
				return err
			}
			if owner.Name == "" || !slices.ContainsFunc(still, func(other provision.Instance) bool { return other.Name == s.Name }) {
				return nameTaken(s.Name)
			}
			return r.save(s)
		})
		if failure == nil {
			announce(s, "add", audit.Entry{Client: owner.Name, Reason: "its provisioner had it"})
		} else if fault.From(failure).Code != fault.Conflict {
			err = failure
		}
	}
	return err
}
