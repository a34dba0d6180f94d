package gateway

import (
	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/policy"
)

// toolGate is the tool that rules see for a request on the wire. No client is known there.
const toolGate = "git_gate"

// A guard judges what one sandbox sends through the tunnel.
type guard struct{ sandbox *sandbox }

func (g guard) policy() (*policy.Set, policy.Scope) {
	locked := g.sandbox.lock.locked()
	return g.sandbox.rules.when(locked), policy.Scope{Sandbox: g.sandbox.settings.Name, Tool: toolGate, Locked: locked}
}

func (g guard) Push(p policy.Push) error {
	set, scope := g.policy()
	return g.sandbox.enforce(set.Push(scope, p), "tool", toolGate, "repository", p.Repository)
}

func (g guard) API(r policy.APIRequest) error {
	set, scope := g.policy()
	return g.sandbox.enforce(set.API(scope, r), "tool", toolGate)
}

func (g guard) Report(e egress.Event) {
	log := g.sandbox.log.With("kind", e.Kind, "what", e.What)
	if e.Rule != "" {
		log.Info("denied a request through the tunnel", "rule", e.Rule, "reason", e.Reason)
	} else if e.Reason != "" {
		log.Warn("a request through the tunnel failed", "status", e.Status, "cause", e.Reason)
	} else {
		log.Debug("carried a request through the tunnel", "status", e.Status, "duration", e.Duration)
	}
}
