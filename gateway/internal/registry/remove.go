package registry

import (
	"context"
	"errors"

	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
)

// Remove deletes a sandbox from a template, with its workspace; if that fails, it
// stays listed. Of a registered one it ends the commands, and leaves the container or host as it is.
func (r *Registry) Remove(ctx context.Context, s *sandbox.Sandbox) error {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return errClosing
	}
	r.changes.Add(1)
	r.mu.Unlock()
	defer r.changes.Done()
	if s.Spec().Provisioner != nil {
		if err := s.Destroy(ctx); err != nil {
			return err
		}
	}
	return r.forget(s)
}

// forget takes an added sandbox out of the registry and the state directory.
func (r *Registry) forget(s *sandbox.Sandbox) error {
	done := r.takeTurn()
	wasListed := r.unlist(s)
	done()
	if !wasListed {
		return sandbox.Removed(s.Name)
	}
	return r.release(s)
}

// unlist keeps new calls from s, and reports whether they could reach it. The name stays taken.
func (r *Registry) unlist(s *sandbox.Sandbox) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listed[s.Name] != s {
		return false
	}
	delete(r.listed, s.Name)
	return true
}

// release closes s and deletes all that is stored under its name. Only then does it free the name.
func (r *Registry) release(s *sandbox.Sandbox) error {
	defer r.freeName(s)
	s.Link.DropHome()
	return errors.Join(s.Close(), r.services.Approvals.Forget(s.Name), r.services.Dir.RemoveSandbox(s.Name))
}

func (r *Registry) freeName(s *sandbox.Sandbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken[nameKey(s.Name)] == s {
		delete(r.taken, nameKey(s.Name))
	}
}

// announce logs and records a change that no client asked for. op is add, stop or remove.
func announce(s *sandbox.Sandbox, op string, e audit.Entry) {
	e.Event, e.Op, e.Template = audit.Sandbox, op, s.Origin.Template
	s.Log.Info("sandbox changed", "op", op, "cause", e.Reason)
	s.Recorder.Note(e)
}
