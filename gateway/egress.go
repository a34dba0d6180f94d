package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

// openEgress returns what the runner is told of the tunnel, and what answers
// it. Both are nil for a sandbox that has nothing to reach.
func (s *sandbox) openEgress(forges []config.Forge) (*wire.Tunnel, http.Handler, error) {
	tunnel := &wire.Tunnel{Proxy: len(s.settings.AllowHosts) > 0}
	for _, f := range forges {
		if !s.mayUse(f) {
			continue
		}
		s.forges = append(s.forges, f)
		if !slices.Contains(tunnel.Forges, f.URL) {
			tunnel.Forges = append(tunnel.Forges, f.URL)
		}
	}
	if len(s.forges) == 0 && !tunnel.Proxy {
		return nil, nil, nil
	}
	handler, err := egress.New(s.forges, s.settings.AllowHosts, guard{s})
	return tunnel, handler, err
}

// mayUse never goes by a name that a client picked.
func (s *sandbox) mayUse(f config.Forge) bool {
	if template := s.origin.saved.Template; template != "" {
		return f.ServesTemplate(template)
	}
	return f.Serves(s.settings.Name)
}

// describeNetwork tells a model what it can reach through the gateway, in whole lines.
func (s *sandbox) describeNetwork() (text string) {
	var repositories []string
	for _, f := range s.forges {
		for _, glob := range f.Repositories {
			repositories = append(repositories, f.URL+"/"+glob)
		}
	}
	if len(repositories) > 0 {
		text += "git and gh reach these repositories through the gateway, with no login or token: " + strings.Join(repositories, ", ") + ".\n"
	}
	if allowed := s.settings.AllowHosts; len(allowed) > 0 {
		text += "The proxy variables are set, and the proxy reaches only these hosts and package registries: " + strings.Join(allowed, ", ") +
			". For any other it answers 403, until the operator adds it to allow_hosts.\n"
	}
	return text
}
