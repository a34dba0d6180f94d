package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

// openEgress fills in what the runner is told of the tunnel, and what answers it.
func (s *sandbox) openEgress(t *terms, forges []config.Forge) (err error) {
	tunnel := &wire.Tunnel{Proxy: len(t.allowHosts) > 0}
	for _, f := range forges {
		if !s.mayUse(f) {
			continue
		}
		t.forges = append(t.forges, f)
		if !slices.Contains(tunnel.Forges, f.URL) {
			tunnel.Forges = append(tunnel.Forges, f.URL)
		}
	}
	if len(t.forges) == 0 && !tunnel.Proxy {
		return nil
	}
	t.tunnel = tunnel
	t.egress, err = egress.New(t.forges, t.allowHosts, &guard{sandbox: s})
	return err
}

func (s *sandbox) serveTunnel(w http.ResponseWriter, r *http.Request) {
	s.terms.Load().egress.ServeHTTP(w, r)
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
	for _, f := range s.terms.Load().forges {
		for _, glob := range f.Repositories {
			repositories = append(repositories, f.URL+"/"+glob)
		}
	}
	if len(repositories) > 0 {
		text += "git and gh reach these repositories through the gateway, with no login or token: " + strings.Join(repositories, ", ") + ".\n"
	}
	if allowed := s.terms.Load().allowHosts; len(allowed) > 0 {
		text += "The proxy variables are set, and the proxy reaches only these hosts and package registries: " + strings.Join(allowed, ", ") +
			". For any other it answers 403, until the operator adds it to allow_hosts.\n"
	}
	return text
}
