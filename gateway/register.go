package gateway

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// Register adds an existing container or SSH host, if the caller is an operator.
// entry is the JSON of an item of the configuration's sandboxes, which may also
// have "clients", the names of those that reach it. One that is down is no error.
func (c *Caller) Register(entry json.RawMessage) (Status, error) {
	if !c.client.Operator {
		return Status{}, fault.New(fault.Forbidden, "only an operator can register a sandbox, and client %s is not one", c.Name())
	}
	g, r := c.gateway, c.gateway.roster.Load()
	saved, err := readRegistration(r, entry)
	if err != nil {
		return Status{}, fault.New(fault.BadInput, "%v", err)
	}
	saved.Owner, saved.Created = c.Name(), g.clock.Now().UTC()
	settings, _, err := r.Register(saved.Settings)
	if err != nil {
		return Status{}, fault.New(fault.BadInput, "%v", err)
	}
	for _, s := range r.configured {
		if key := settings.IdentityFile(); key != "" && s.backend.shows(key) {
			return Status{}, fault.New(fault.BadInput, "ssh.identity_file: the local sandbox %s can read %s: move the key, such as into the state directory", s.settings.Name, key)
		}
	}
	return c.add(settings.Name, func() (*sandbox, error) {
		s, err := g.openRegistered(r, settings.Name, saved)
		if err != nil {
			return nil, fault.New(fault.BadInput, "%v", err)
		}
		if err := g.dir.SaveSandbox(settings.Name, saved); err != nil {
			return nil, errors.Join(err, s.close())
		}
		return s, nil
	})
}

// readRegistration parts the clients from the settings.
func readRegistration(r *roster, entry json.RawMessage) (saved state.Sandbox, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(entry, &fields); err != nil {
		return saved, fmt.Errorf("the sandbox must be a JSON object: %w", err)
	}
	if clients := fields["clients"]; clients != nil && json.Unmarshal(clients, &saved.Clients) != nil {
		return saved, errors.New(`clients must be a list of names, such as ["agent"]`)
	}
	for _, name := range saved.Clients {
		if _, known := r.byName[name]; !known {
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

// openRegistered checks the settings each time, since the rules for them may have changed.
func (g *Gateway) openRegistered(r *roster, name string, saved state.Sandbox) (*sandbox, error) {
	settings, warnings, err := r.Register(saved.Settings)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		g.log.Warn(warning, "sandbox", name)
	}
	settings.Name = name
	return g.newSandbox(r, settings, origin{added: true, saved: saved}, nil)
}

// registeredKeys returns the identity files of the saved registrations. restore reports those that are broken.
func (g *Gateway) registeredKeys(cfg *config.Config) (files []string) {
	names, _ := g.dir.SandboxNames()
	for _, name := range names {
		if saved, err := g.dir.LoadSandbox(name); err == nil && saved.Template == "" {
			if settings, _, _ := cfg.Register(saved.Settings); settings.IdentityFile() != "" {
				files = append(files, settings.IdentityFile())
			}
		}
	}
	return files
}
