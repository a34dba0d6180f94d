// Package rules loads Cedar rules and applies them to facts.
//
// For speed, rules are indexed by action, and a Cedar request carries only the
// attributes that its action's rules read.
package rules

import (
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"
	"github.com/cedar-policy/cedar-go/x/exp/schema/validate"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

// The ids of the decisions that no rule makes.
const (
	DefaultDeny = "default_deny"
	PolicyError = "policy_error"
)

// A Rule is one Cedar statement with its annotations.
type Rule struct {
	ID, Reason, Summary string
	Forbids, Disabled   bool

	order  int // the order of loading
	policy *cedar.Policy
	// unconditional is set for a rule that matches on the action alone, and so needs no evaluation.
	unconditional bool
	// sameAtGate is set if the gate can apply the rule to a push, and leftToGate if only the gate is to.
	sameAtGate, leftToGate bool
}

// All presents the rule to Cedar as a policy set of one.
func (r *Rule) All() iter.Seq2[cedar.PolicyID, *cedar.Policy] {
	return func(yield func(cedar.PolicyID, *cedar.Policy) bool) { yield(cedar.PolicyID(r.ID), r.policy) }
}

// A Set is safe for concurrent use once loading is over.
type Set struct {
	Rules []*Rule

	actions []*action
	// byFact has two actions for a spawn: its own and Strands Box's.
	byFact    map[reflect.Type][]*action
	validator *validate.Validator
	// lifted are the ids of rules that forbid nothing in this view of the set.
	lifted []string
	// These are set by AtGate and BehindAPIGate.
	atGate, apiGated bool
}

type action struct {
	uid                 types.EntityUID
	principal, resource types.EntityType
	context             resolved.RecordType
	needsPermit, box    bool
	attributes          []attribute
	used                []attribute // those that the rules use
	rules               []*Rule
}

// A Decision is the outcome for the facts of one command. Rule is empty when
// they are allowed and none of them needed a permit.
type Decision struct {
	Allowed      bool
	Rule, Reason string
}

// Decide judges the facts of one command together. If there are several reasons to deny, it reports a
// rule that failed to evaluate, or else the forbid that was loaded first, or else a missing permit.
func (s *Set) Decide(scope *fact.Scope, facts ...fact.Fact) Decision {
	var forbid, permit *Rule
	unpermitted := false
	for _, f := range facts {
		actions := s.byFact[reflect.TypeOf(f)]
		if len(actions) == 0 {
			return Decision{Rule: PolicyError, Reason: fmt.Sprintf("The vocabulary has no action for %T. Report this as a fault in Sandgate.", f)}
		}
		permitted := !actions[0].needsPermit
		for _, a := range actions {
			var request cedar.Request
			for _, r := range a.rules {
				if s.skips(r, f) {
					continue
				}
				if !r.unconditional {
					if request.Action.IsZero() {
						request = a.request(scope, f)
					}
					_, result := cedar.Authorize(r, nil, request)
					if len(result.Errors) > 0 {
						return Decision{Rule: PolicyError, Reason: fmt.Sprintf(
							"The rule %s failed to evaluate: %s. Ask the operator to correct it.", r.ID, result.Errors[0].Message)}
					}
					if len(result.Reasons) == 0 {
						continue
					}
				}
				if r.Forbids {
					forbid = earlier(forbid, r)
				} else {
					permit, permitted = earlier(permit, r), true
				}
			}
		}
		unpermitted = unpermitted || !permitted
	}
	switch {
	case forbid != nil:
		return Decision{Rule: forbid.ID, Reason: forbid.Reason}
	case unpermitted:
		return Decision{Rule: DefaultDeny, Reason: "No rule permits this. Keep to what the sandbox's policy allows, or ask the operator to permit it."}
	case permit != nil:
		return Decision{Allowed: true, Rule: permit.ID, Reason: permit.Reason}
	}
	return Decision{Allowed: true}
}

// Reads reports whether a rule may read the attribute called name of a spawn.
func (s *Set) Reads(name types.String) bool {
	return slices.ContainsFunc(s.byFact[reflect.TypeFor[fact.Spawn]()], func(a *action) bool {
		if a.box {
			input, _ := a.context[boxInput].Type.(resolved.RecordType)
			_, has := input[name]
			return has && len(a.rules) > 0
		}
		return slices.ContainsFunc(a.used, func(have attribute) bool { return have.name == name })
	})
}

func earlier(found, r *Rule) *Rule {
	if found != nil && found.order < r.order {
		return found
	}
	return r
}

func (a *action) request(scope *fact.Scope, f fact.Fact) cedar.Request {
	if spawn, ok := f.(fact.Spawn); ok && a.box {
		return cedar.Request{Principal: boxPrincipal(), Action: a.uid, Resource: boxResource(), Context: boxContext(spawn)}
	}
	return cedar.Request{
		Principal: types.NewEntityUID(a.principal, types.String(scope.Client)),
		Action:    a.uid,
		Resource:  types.NewEntityUID(a.resource, types.String(scope.Sandbox)),
		Context:   contextRecord(a.used, scope, f),
	}
}
