package gateway

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

// toolGate is the tool that rules see for a request on the wire. No client is known there.
const toolGate = "git_gate"

// A guard judges and records what one sandbox sends through the tunnel.
type guard struct {
	sandbox *sandbox
	// decided is the decision on the guard's request, once that is in the record.
	decided *audit.Entry
}

func (g *guard) Begin() egress.Guard { return &guard{sandbox: g.sandbox} }

func (g *guard) policy() (*policy.Set, policy.Scope) {
	locked := g.sandbox.lock.locked()
	return g.sandbox.rules().when(locked), policy.Scope{Sandbox: g.sandbox.settings.Name, Tool: toolGate, Locked: locked}
}

func (g *guard) Push(p policy.Push) error {
	set, scope := g.policy()
	e := audit.Entry{Event: audit.Push, Target: p.Repository}
	for _, u := range p.Updates {
		e.Refs = append(e.Refs, audit.Ref(u))
	}
	return g.decide(set.Push(scope, p), e, true)
}

func (g *guard) API(r policy.APIRequest) error {
	set, scope := g.policy()
	path, _, _ := strings.Cut(r.URL, "?")
	e := audit.Entry{Event: audit.API, Target: r.Method + " " + path}
	if strings.HasSuffix(path, "/graphql") {
		e.Op = graphQLOperation(r.Body)
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead || strings.HasPrefix(e.Op, string(ast.Query))
	return g.decide(set.API(scope, r), e, !reads)
}

// graphQLOperation gives the kind and the top fields, such as "mutation mergePullRequest".
func graphQLOperation(body []byte) string {
	var request struct{ Query string }
	if json.Unmarshal(body, &request) != nil {
		return ""
	}
	document, err := parser.ParseQuery(&ast.Source{Input: request.Query})
	if err != nil || len(document.Operations) != 1 {
		return ""
	}
	words := []string{string(document.Operations[0].Operation)}
	for _, selection := range document.Operations[0].SelectionSet {
		if field, ok := selection.(*ast.Field); ok {
			words = append(words, field.Name)
		}
	}
	return strings.Join(words, " ")
}

// decide lets a request that writes go ahead only once it is in the record.
func (g *guard) decide(v policy.Verdict, e audit.Entry, writes bool) error {
	s := g.sandbox
	e.ID, e.Tool, e.Verdict, e.Rule = newID(), toolGate, s.verdictOf(v.Allowed), v.Rule
	if !v.Allowed {
		e.Reason = v.Reason
	}
	ration := e.Event
	if writes && e.Verdict != audit.Deny {
		ration = "write"
	}
	within, err := s.noteRationed(ration, e)
	s.gateway.metrics.judged(s, e)
	if denied := s.enforce(v, "tool", toolGate, "target", e.Target); denied != nil {
		g.count(e.Event, string(fault.Denied))
		return denied
	}
	switch {
	case within && err == nil:
		g.decided = &e
		return nil
	case !writes:
		return nil
	case !within:
		err = fault.New(fault.TooMany, "nothing was sent: this sandbox pushes and writes faster than the gateway will record. Wait a minute and try again")
	}
	g.count(e.Event, string(fault.From(err).Code))
	return err
}

func (g *guard) count(kind, outcome string) {
	g.sandbox.gateway.metrics.requests.WithLabelValues(g.sandbox.label(), kind, outcome).Inc()
}

func (g *guard) Report(event egress.Event) {
	s := g.sandbox
	e := audit.Entry{
		Event: event.Kind, Tool: toolGate, Target: event.What, Verdict: audit.Allow,
		Reason: event.Reason, Status: event.Status, DurationMS: milliseconds(event.Duration),
	}
	if d := g.decided; d != nil {
		e.Event, e.ID, e.Op, e.Verdict, e.Rule = audit.Result, d.ID, d.Op, d.Verdict, d.Rule
	}
	log, outcome := s.log.With("kind", event.Kind, "what", event.What), outcomeOK
	switch {
	case event.Rule != "":
		e.Verdict, e.Rule, outcome = audit.Deny, event.Rule, string(fault.Denied)
		s.gateway.metrics.judged(s, e)
		log.Info("denied a request through the tunnel", "rule", event.Rule, "reason", event.Reason)
	case event.Reason != "":
		e.Error = string(fault.Unreachable)
		log.Warn("a request through the tunnel failed", "status", event.Status, "cause", event.Reason)
	default:
		log.Debug("carried a request through the tunnel", "status", event.Status, "duration", event.Duration)
	}
	g.count(event.Kind, cmp.Or(e.Error, outcome))
	switch {
	case g.decided != nil:
		_ = s.note(e) // Its decision was within the ration.
	case event.Kind != audit.Host || event.Rule != "":
		_, _ = s.noteRationed(event.Kind, e)
	}
}
