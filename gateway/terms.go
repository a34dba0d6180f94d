package gateway

import (
	"net/http"
	"time"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

// terms are the settings of a sandbox that a reload changes under its running
// commands. They never change themselves, and are replaced as a whole.
type terms struct {
	// from is the roster that they follow.
	from  *roster
	rules rules
	// spawnCheck is the runner's copy of rules, or nil.
	spawnCheck *wire.SpawnCheck
	maxTimeout time.Duration
	// firstLock is how the lock stands until an operator changes it.
	firstLock string
	// forges are those that the sandbox may use.
	forges     []config.Forge
	allowHosts []string
	// tunnel and egress are nil for a sandbox that has nothing to reach.
	tunnel *wire.Tunnel
	egress http.Handler
}

// newTerms returns terms for s, which is yet to be held to them.
func (s *sandbox) newTerms(r *roster, settings config.Sandbox) (t *terms, err error) {
	t = &terms{from: r, maxTimeout: settings.MaxTimeout, firstLock: settings.Lock, allowHosts: settings.AllowHosts}
	if err = s.openEgress(t, r.Forges); err != nil {
		return nil, err
	}
	if t.rules, err = compileRules(settings.Policy); err != nil {
		return nil, err
	}
	t.spawnCheck = t.rules.forRunner(settings.SpawnCheck)
	return t, nil
}

// withoutTerms leaves the settings that take a new runner to change.
func withoutTerms(s config.Sandbox) config.Sandbox {
	s.Policy, s.MaxTimeout, s.Lock, s.AllowHosts = config.Policy{}, 0, "", nil
	return s
}

func (s *sandbox) rules() rules { return s.terms.Load().rules }
