package gateway

import (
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
}

// nameKey is the same for names that would be one file on some file systems.
func nameKey(name string) string { return strings.ToLower(name) }

// newRoster checks the tokens, templates and policies of cfg, and opens its sandboxes.
func (g *Gateway) newRoster(cfg *config.Config) (r *roster, err error) {
	r = &roster{Config: cfg, byName: map[string]config.Client{}, named: map[string]*sandbox{}}
	if r.byToken, err = g.loadTokens(cfg); err != nil {
		return nil, err
	}
	if r.byKey, err = loadKeys(cfg, g.dir); err != nil {
		return nil, err
	}
	for _, client := range cfg.Clients {
		r.byName[client.Name] = client
	}
	for _, t := range cfg.Templates {
		workspaces, err := g.workspaces(t) // It checks what depends on the choice of engine, and does not connect.
		if err != nil {
			return nil, err
		}
		_ = workspaces.Close()
	}
	for _, settings := range cfg.Sandboxes {
		s, err := g.newSandbox(r, settings, origin{}, nil)
		if err != nil {
			_ = closeAll(r.configured) // The first failure is the one to mend.
			return nil, err
		}
		r.configured, r.named[nameKey(settings.Name)] = append(r.configured, s), s
	}
	return r, nil
}
