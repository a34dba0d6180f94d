package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/gateway/internal/provision/docker"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

const (
	// adoptPause is the wait before an engine that was down at start-up is asked again.
	adoptPause = time.Minute
)

// Create makes a sandbox from a template, and returns once it is ready. One that
// fails leaves nothing behind. progress hears of a pull, on the calling goroutine.
func (c *Caller) Create(ctx context.Context, name, template string, progress func(message string)) (Status, error) {
	g, r := c.gateway, c.gateway.roster.Load()
	t, err := c.template(r, template)
	if err != nil {
		return Status{}, err
	}
	return c.add(name, func() (*sandbox, error) {
		workspaces, err := g.workspaces(t)
		if err != nil {
			return nil, err
		}
		defer func() { _ = workspaces.Close() }()
		// The policies compile while the engine works.
		var s *sandbox
		var openErr error
		var opening sync.WaitGroup
		opening.Go(func() { s, openErr = g.openMade(r, name, g.newRecord(t, c.Name(), false)) })
		err = workspaces.Create(ctx, name, c.Name(), progress)
		opening.Wait()
		switch {
		case errors.Is(err, provision.ErrExists):
			err = nameTaken(name)
		case err != nil:
			err = fault.New(fault.Unreachable, "%v", err)
		default:
			if err = openErr; err == nil {
				err = s.start(ctx) // Waking saves the record.
			}
			if err == nil {
				return s, nil
			}
			defer g.undoCreate(ctx, workspaces, name)
		}
		if s != nil {
			_ = s.close() // The first failure is the one to mend.
		}
		return nil, err
	})
}

func (g *Gateway) undoCreate(ctx context.Context, workspaces provision.Provisioner, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changePatience)
	defer cancel()
	if err := errors.Join(workspaces.Remove(ctx, name), g.dir.RemoveSandbox(name)); err != nil {
		g.log.Warn("a sandbox that failed to start is left over, and will be listed after a restart", "sandbox", name, "error", err)
	}
}

// template treats one that the caller may not use like one that does not exist.
func (c *Caller) template(r *roster, name string) (config.Template, error) {
	var allowed []string
	for _, t := range r.Templates {
		if !c.client.MayUse(t.Name) {
			continue
		}
		if t.Name == name {
			return t, nil
		}
		allowed = append(allowed, t.Name)
	}
	choice := strings.Join(allowed, ", ")
	switch {
	case len(allowed) == 0 && c.client.Operator:
		return config.Template{}, fault.New(fault.BadInput, "the configuration has no templates: add one under templates")
	case len(allowed) == 0:
		return config.Template{}, fault.New(fault.Forbidden, "client %s may not create sandboxes: the operator can list templates for it in the configuration", c.Name())
	case name == "":
		return config.Template{}, fault.New(fault.BadInput, "template is required: choose from %s", choice)
	case c.client.Operator:
		return config.Template{}, fault.New(fault.BadInput, "no template is named %.130q: choose from %s", name, choice)
	}
	return config.Template{}, fault.New(fault.Forbidden, "client %s has no template named %.130q: choose from %s", c.Name(), name, choice)
}

func (g *Gateway) newRecord(t config.Template, owner string, running bool) state.Sandbox {
	now := g.clock.Now().UTC()
	return state.Sandbox{Owner: owner, Created: now, LastUsed: now, Template: t.Name, Engine: t.Host, WorkingDir: t.WorkingDir, Stopped: !running}
}

func (g *Gateway) workspaces(t config.Template) (provision.Provisioner, error) {
	id, err := g.dir.ID()
	if err != nil {
		return nil, err
	}
	return docker.New(t, id)
}

// templateOf returns a sandbox's template, with the engine and directory that it was made with.
func (r *roster) templateOf(saved state.Sandbox) (config.Template, error) {
	i := slices.IndexFunc(r.Templates, func(t config.Template) bool { return t.Name == saved.Template })
	if i < 0 {
		return config.Template{}, fault.New(fault.Unreachable, "its template, %s, has left the configuration. The workspace is kept until the template is back or the sandbox is removed", saved.Template)
	}
	t := r.Templates[i]
	t.Host, t.WorkingDir = saved.Engine, saved.WorkingDir
	return t, nil
}

func (g *Gateway) openMade(r *roster, name string, saved state.Sandbox) (*sandbox, error) {
	t, err := r.templateOf(saved)
	if err != nil {
		return nil, err
	}
	m, err := g.newMade(name, t, saved)
	if err != nil {
		return nil, err
	}
	s, err := g.newSandbox(r, m.plan.Load().workspaces.Settings(name), origin{added: true, saved: saved}, m)
	if err != nil {
		return nil, errors.Join(err, m.plan.Load().workspaces.Close())
	}
	return s, nil
}

func (r *roster) hasTemplate(t config.Template) bool {
	return slices.ContainsFunc(r.Templates, func(other config.Template) bool { return other.Name == t.Name && other.Host == t.Host })
}

// adopt finds by their labels the workspaces of t that have no record, as after
// a crash during their creation. It tries until the engine answers.
func (g *Gateway) adopt(r *roster, t config.Template) {
	for first := true; ; first = false {
		err := g.adoptOnce(r, t)
		if err == nil || g.ctx.Err() != nil || !g.roster.Load().hasTemplate(t) {
			return
		}
		if first {
			g.log.Warn("cannot look for a template's sandboxes yet", "template", t.Name, "error", err)
		}
		select {
		case <-g.clock.After(adoptPause):
		case <-g.ctx.Done():
			return
		}
	}
}

func (g *Gateway) adoptOnce(r *roster, t config.Template) error {
	workspaces, err := g.workspaces(t)
	if err != nil {
		return err
	}
	defer func() { _ = workspaces.Close() }()
	ctx, cancel := context.WithTimeout(g.ctx, changePatience)
	defer cancel()
	found, err := workspaces.List(ctx)
	for _, w := range found {
		// As an operator, since no cap should cost a client its workspace.
		owner := &Caller{gateway: g, client: config.Client{Name: w.Owner, Operator: true}}
		_, failure := owner.add(w.Name, func() (*sandbox, error) {
			// It may have been removed before the name was held.
			still, err := workspaces.List(ctx)
			if err != nil {
				return nil, err
			}
			if owner.Name() == "" || !slices.ContainsFunc(still, func(other provision.Instance) bool { return other.Name == w.Name }) {
				return nil, nameTaken(w.Name)
			}
			saved := g.newRecord(t, owner.Name(), w.Running)
			if err := g.dir.SaveSandbox(w.Name, saved); err != nil {
				return nil, err
			}
			return g.openMade(r, w.Name, saved)
		})
		if failure != nil && fault.From(failure).Code != fault.Conflict {
			err = failure
		}
	}
	return err
}
