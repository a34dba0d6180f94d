package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

var errClosing = fault.New(fault.Unreachable, "the gateway is stopping")

// nameTaken has the same words whoever has the name, so it tells nothing about other clients.
func nameTaken(name string) error {
	return fault.New(fault.Conflict, "the name %s is not available: choose another", name)
}

func hostNameTaken(name string, t config.Template) error {
	return fault.New(fault.Conflict, "the name %s is in use on the network of template %s: choose another", name, t.Name)
}

// add holds name for owner while create runs, and then lets calls reach the new sandbox.
func (r *Registry) add(owner config.Client, name string, saved state.Sandbox, create func(*sandbox.Sandbox) error) (*sandbox.Sandbox, error) {
	if err := config.CheckName(name); err != nil {
		return nil, fault.New(fault.BadInput, "%.400v", err)
	}
	saved.Owner, saved.Created = owner.Name, r.services.Clock.Now().UTC()
	s := sandbox.New(r.services, name, sandbox.Origin{Added: true, Sandbox: saved})
	base, err := r.takeName(owner, s)
	if err != nil {
		return nil, err
	}
	defer r.changes.Done()
	spec, err := r.prepareAdded(base, s)
	if err != nil {
		r.freeName(s)
		return nil, fault.New(fault.BadInput, "%v", err)
	}
	// An earlier sandbox of this name may have left a lock.
	err = errors.Join(r.services.Dir.RemoveLock(name), r.services.Dir.RemoveBranches(name), r.services.Dir.RemoveSessions(name), r.services.Dir.RemoveCheckpoints(name))
	if s.Apply(spec); err == nil {
		err = create(s)
	}
	if err == nil {
		err = r.list(s)
	}
	if err != nil {
		_ = r.release(s) // The first failure is the one to report.
		return nil, err
	}
	return s, nil
}

// takeName also counts a change as under way, and returns the base spec of that moment.
func (r *Registry) takeName(owner config.Client, s *sandbox.Sandbox) (sandbox.Spec, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	owned, limit := 0, r.base.Config.Limits.MaxSandboxesPerClient
	for _, other := range r.taken {
		if other.Origin.Owner == owner.Name {
			owned++
		}
	}
	switch {
	case r.closed:
		return r.base, errClosing
	case !owner.Operator && owned >= limit:
		return r.base, fault.New(fault.TooMany, "client %s has as many sandboxes as limits.max_sandboxes_per_client allows (%d): remove one first", owner.Name, limit)
	case r.taken[nameKey(s.Name)] != nil:
		return r.base, nameTaken(s.Name)
	}
	r.taken[nameKey(s.Name)] = s
	r.changes.Add(1)
	return r.base, nil
}

// list lets calls reach a new sandbox, after giving it any reload that it missed while it was created.
func (r *Registry) list(s *sandbox.Sandbox) error {
	defer r.takeTurn()()
	if base := r.baseSpec(); s.Spec().Config != base.Config {
		spec, err := r.prepareAdded(base, s)
		if err != nil {
			spec, err = r.prepareUnusable(base, s, err)
		}
		if err != nil {
			return err
		}
		s.Apply(spec)()
	}
	r.start(s)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listed[s.Name] = s
	return nil
}

// Create makes a sandbox from a template, and returns once it is ready. One that
// fails leaves nothing behind.
func (r *Registry) Create(ctx context.Context, owner config.Client, name string, t config.Template, env map[string]string, progress func(string)) (_ *sandbox.Sandbox, err error) {
	t = withResolvedCluster(t)
	saved := r.newRecord(t, false)
	if saved.Env, err = checkEnv(t, env); err != nil {
		return nil, err
	}
	if s, err := r.createWarm(ctx, owner, name, t, saved); !errors.Is(err, errNoneWarm) {
		return s, err
	}
	return r.add(owner, name, saved, func(s *sandbox.Sandbox) error {
		if err := s.Spec().Provisioner.Create(ctx, name, owner.Name, progress); errors.Is(err, provision.ErrExists) {
			return nameTaken(name)
		} else if errors.Is(err, provision.ErrHostName) {
			return hostNameTaken(name, t)
		} else if err != nil {
			return fault.New(fault.Unreachable, "%v", err)
		}
		defer s.Use()()
		_, err := s.Link.Runner(ctx) // This also saves the sandbox's file.
		s.TakeWoken()                // A new sandbox has lost nothing.
		if err != nil {
			if err := s.Destroy(context.WithoutCancel(ctx)); err != nil {
				s.Log.Warn("a sandbox that failed to start is left over, and will be listed after a restart", "error", err)
			}
		}
		return err
	})
}

func (r *Registry) newRecord(t config.Template, running bool) state.Sandbox {
	return state.Sandbox{LastUsed: r.services.Clock.Now().UTC(), Template: t.Name, Engine: t.Host, Cluster: clusterOf(t), WorkingDir: t.WorkingDir, Stopped: !running}
}

// Template finds a template for a client. One that it may not use looks like one that does not exist.
func (r *Registry) Template(client config.Client, name string) (config.Template, error) {
	var allowed []string
	for _, t := range r.Config().Templates {
		if !client.MayUse(t.Name) {
			continue
		}
		if t.Name == name {
			return t, nil
		}
		allowed = append(allowed, t.Name)
	}
	choice := strings.Join(allowed, ", ")
	switch {
	case len(allowed) == 0 && client.Operator:
		return config.Template{}, fault.New(fault.BadInput, "the configuration has no templates: add one under templates")
	case len(allowed) == 0:
		return config.Template{}, fault.New(fault.Forbidden, "client %s may not create sandboxes: the operator can list templates for it in the configuration", client.Name)
	case name == "":
		return config.Template{}, fault.New(fault.BadInput, "template is required: choose from %s", choice)
	case client.Operator:
		return config.Template{}, fault.New(fault.BadInput, "no template is named %.130q: choose from %s", name, choice)
	}
	return config.Template{}, fault.New(fault.Forbidden, "client %s has no template named %.130q: choose from %s", client.Name, name, choice)
}

// Register adds an existing container, Pod or SSH host. entry is the JSON of an item
// of the configuration's sandboxes, which may also have "clients".
func (r *Registry) Register(owner config.Client, entry json.RawMessage) (*sandbox.Sandbox, error) {
	cfg := r.Config()
	saved, err := readRegistration(cfg, entry)
	var settings config.Sandbox
	if err == nil {
		settings, _, err = cfg.Register(saved.Settings)
	}
	if err != nil {
		return nil, fault.New(fault.BadInput, "%v", err)
	}
	for _, s := range r.All() {
		if key := settings.IdentityFile(); key != "" && s.Spec().MayRead(key) {
			return nil, fault.New(fault.BadInput, "ssh.identity_file: the local sandbox %s can read %s: move the key, such as into the state directory", s.Name, key)
		}
	}
	return r.add(owner, settings.Name, saved, r.save)
}

func (r *Registry) save(s *sandbox.Sandbox) error {
	return r.services.Dir.SaveSandbox(s.Name, s.Origin.Sandbox)
}

// readRegistration separates the clients from the sandbox's settings.
func readRegistration(cfg *config.Config, entry json.RawMessage) (saved state.Sandbox, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(entry, &fields); err != nil {
		return saved, fmt.Errorf("the sandbox must be a JSON object: %w", err)
	}
	if clients := fields["clients"]; clients != nil && json.Unmarshal(clients, &saved.Clients) != nil {
		return saved, errors.New(`clients must be a list of names, such as ["agent"]`)
	}
	for _, name := range saved.Clients {
		if !slices.ContainsFunc(cfg.Clients, func(c config.Client) bool { return c.Name == name }) {
			return saved, fmt.Errorf("clients: no client is named %.130q", name)
		}
	}
	delete(fields, "clients")
	if string(fields["template"]) == "null" {
		delete(fields, "template")
	}
	saved.Settings, err = json.Marshal(fields)
	return saved, err
}
