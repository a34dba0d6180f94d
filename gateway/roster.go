package gateway

import (
	"fmt"
	"strings"

	"github.com/sandgate/sandgate/internal/config"
)

// A roster is all that comes from one configuration. It never changes once the
// gateway has it, so it is read without a lock and replaced as a whole.
type roster struct {
	*config.Config
	byToken map[tokenHash]config.Client
	byKey   map[fingerprint]config.Client
	byName  map[string]config.Client
	// configured are the configuration's sandboxes in its order, and named are the same by nameKey.
	configured []*sandbox
	named      map[string]*sandbox
	// credentials are the files that no local sandbox may read, with the keys of registered hosts.
	credentials []string
}

// nameKey is the same for names that would be one file on some file systems.
func nameKey(name string) string { return strings.ToLower(name) }

// newRoster checks the tokens, templates and policies of cfg, and says what
// becomes of the sandboxes of old under it. It connects to nothing.
func (g *Gateway) newRoster(cfg *config.Config, old *roster) (r *roster, revisions []revision, err error) {
	r = &roster{Config: cfg, byName: map[string]config.Client{}, named: map[string]*sandbox{}}
	if r.byToken, err = g.loadTokens(cfg); err != nil {
		return nil, nil, err
	}
	if r.byKey, err = loadKeys(cfg, g.dir); err != nil {
		return nil, nil, err
	}
	for _, client := range cfg.Clients {
		r.byName[client.Name] = client
	}
	for _, t := range cfg.Templates {
		workspaces, err := g.workspaces(t) // It checks what depends on the choice of engine, and does not connect.
		if err != nil {
			return nil, nil, err
		}
		_ = workspaces.Close()
		if _, err := compileRules(t.Policy); err != nil {
			return nil, nil, fmt.Errorf("template %q: %w", t.Name, err)
		}
	}
	r.credentials = append(cfg.Credentials(), g.registeredKeys(cfg)...)
	for _, settings := range cfg.Sandboxes {
		key := nameKey(settings.Name)
		v, err := g.revise(r, old.named[key], settings, origin{}, nil)
		if err != nil {
			return nil, nil, err
		}
		r.configured, r.named[key], revisions = append(r.configured, v.next), v.next, append(revisions, v)
	}
	return r, revisions, nil
}
