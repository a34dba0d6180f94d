// Package gate judges and records what a sandbox sends through its tunnel.
// Package egress speaks the protocols, and asks a [Guard] about each request.
package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/branches"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

// tool is the tool that rules see for a request through the tunnel. No client is known there.
const tool = "git_gate"

// A Guard is the [egress.Guard] of one sandbox.
type Guard struct {
	Sandbox *sandbox.Sandbox
	Metrics *metrics.Metrics
	// decision is the verdict on the guard's request, once that is in the record.
	decision *audit.Entry
	// postponing and site are set by PostponeApproval, and held then asks about a request that needs approval.
	postponing bool
	site       string
	held       func(context.Context) error
}

// Begin returns the guard of one request.
func (g *Guard) Begin() egress.Guard { return &Guard{Sandbox: g.Sandbox, Metrics: g.Metrics} }

// Branches returns the table in which the git gate keeps the branches that the sandbox owns.
func (g *Guard) Branches() *branches.Table { return g.Sandbox.Branches }

// Push decides on a push.
func (g *Guard) Push(p policy.Push) error {
	e := audit.Entry{Event: audit.Push, Target: p.Repository}
	for _, u := range p.Updates {
		e.Refs = append(e.Refs, audit.Ref(u))
	}
	if p.LFS {
		e.Event, e.Op, e.Refs = audit.LFS, "upload", nil
	}
	return g.judge(request{
		entry: e, writes: true, describe: func() approvals.Request { return describePush(p) },
		judge: func(set *policy.Set, scope policy.Scope) policy.Verdict { return set.Push(scope, p) },
	})
}

// API decides on a request to a forge's API.
func (g *Guard) API(r policy.APIRequest) error {
	path, _, _ := strings.Cut(r.URL, "?")
	e := audit.Entry{Event: audit.API, Target: r.Method + " " + path}
	if strings.HasSuffix(path, "/graphql") {
		e.Op = graphQLOperation(r.Body)
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead || strings.HasPrefix(e.Op, string(ast.Query))
	return g.judge(request{
		entry: e, writes: !reads, describe: func() approvals.Request { return describeAPI(r) },
		judge: func(set *policy.Set, scope policy.Scope) policy.Verdict { return set.API(scope, r) },
	})
}

// Credential records a request that one of a credential's routes allows. No rule judges it.
func (g *Guard) Credential(name, request string, writes bool) error {
	return g.decide(policy.Verdict{Allowed: true}, audit.Entry{Event: audit.Credential, Op: name, Target: request}, writes)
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
func (g *Guard) decide(v policy.Verdict, e audit.Entry, writes bool) error {
	e.ID, e.Tool = call.NewID(), tool
	denied := g.Sandbox.Enforce(v, &e)
	quota := events.Quota{Kind: e.Event}
	if writes && denied == nil {
		quota.Kind = "write"
	}
	hadRoom, err := g.Sandbox.Recorder.RecordWithin(quota, e)
	g.Metrics.CountDenial(g.Sandbox.Label(), e)
	switch {
	case denied != nil:
		err = denied
	case hadRoom && err == nil:
		g.decision = &e
		return nil
	case !writes:
		return nil
	case !hadRoom:
		err = fault.New(fault.TooMany, "nothing was sent: this sandbox pushes and writes faster than the gateway will record. Wait a minute and try again")
	}
	g.count(e.Event, string(fault.From(err).Code))
	return err
}

func (g *Guard) count(kind, outcome string) {
	g.Metrics.Requests.WithLabelValues(g.Sandbox.Label(), kind, outcome).Inc()
}

// Report records how a request ended, or that the egress refused it by itself.
func (g *Guard) Report(event egress.Event) {
	s := g.Sandbox
	e := audit.Entry{
		Event: event.Kind, Tool: tool, Op: event.Op, Target: event.What, Verdict: audit.Allow,
		Reason: event.Reason, Status: event.Status, DurationMS: audit.Milliseconds(event.Duration),
	}
	if d := g.decision; d != nil {
		e.Event, e.ID, e.Op, e.Verdict, e.Rule = audit.Result, d.ID, cmp.Or(event.Op, d.Op), d.Verdict, d.Rule
		if event.Rejected != "" {
			rejected := slices.Sorted(strings.FieldsSeq(event.Rejected))
			e.Op, e.Refs = audit.PushRejected, slices.DeleteFunc(slices.Clone(d.Refs), func(r audit.Ref) bool {
				_, found := slices.BinarySearch(rejected, r.Ref)
				return !found
			})
		}
	}
	log, outcome := s.Log.With("kind", event.Kind, "what", event.What), metrics.OK
	switch {
	case event.Rule != "":
		e.Verdict, e.Rule, outcome = audit.Deny, event.Rule, string(fault.Denied)
		g.Metrics.CountDenial(s.Label(), e)
		log.Info("denied a request through the tunnel", "rule", event.Rule, "reason", event.Reason)
	case event.Reason != "":
		e.Error = string(fault.Unreachable)
		log.Warn("a request through the tunnel failed", "status", event.Status, "cause", event.Reason)
	default:
		log.Debug("carried a request through the tunnel", "status", event.Status, "duration", event.Duration)
	}
	g.count(event.Kind, cmp.Or(e.Error, outcome))
	switch {
	case g.decision != nil:
		s.Recorder.Note(e) // Its decision was within the quota.
	case event.Kind != audit.Host || event.Rule != "":
		_, _ = s.Recorder.RecordWithin(events.Quota{Kind: event.Kind}, e)
	}
}
