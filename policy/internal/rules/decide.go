// Package rules loads Cedar rules and applies them to facts.
//
// Rules are filed by action, and a request carries only the attributes that
// those rules read, so a fact costs nothing for rules about something else.
package rules

import (
	"fmt"
	"iter"
	"reflect"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"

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

	rank   int // the order of loading
	policy *cedar.Policy
}

// All presents the rule to Cedar as a policy set of one.
func (r *Rule) All() iter.Seq2[cedar.PolicyID, *cedar.Policy] {
	return func(yield func(cedar.PolicyID, *cedar.Policy) bool) { yield(cedar.PolicyID(r.ID), r.policy) }
}

// A Set is safe for concurrent use once loading is over.
type Set struct {
	Rules []*Rule

	actions []*action
	byFact  map[reflect.Type]*action
}

type action struct {
	uid         types.EntityUID
	needsPermit bool
	attributes  []attribute
	read        []attribute // those that the rules use
	rules       []*Rule
}

// A Decision is the outcome for the facts of one command. Rule is empty when
// they are allowed and none of them needed a permit.
type Decision struct {
	Allowed      bool
	Rule, Reason string
}

// Decide judges the facts of one command together. A rule that fails to
// evaluate goes first, then the forbid that was loaded first, then a missing permit.
func (s *Set) Decide(scope *fact.Scope, facts ...fact.Fact) Decision {
	var forbid, permit *Rule
	unpermitted := false
	for _, f := range facts {
		a := s.byFact[reflect.TypeOf(f)]
		request := cedar.Request{
			Principal: types.NewEntityUID("Client", types.String(scope.Client)),
			Action:    a.uid,
			Resource:  types.NewEntityUID("Sandbox", types.String(scope.Sandbox)),
			Context:   record(a.read, scope, f),
		}
		permitted := !a.needsPermit
		for _, r := range a.rules {
			_, result := cedar.Authorize(r, nil, request)
			switch {
			case len(result.Errors) > 0:
				return Decision{Rule: PolicyError, Reason: fmt.Sprintf(
					"The rule %s failed to evaluate: %s. Ask the operator to correct it.", r.ID, result.Errors[0].Message)}
			case len(result.Reasons) == 0:
			case r.Forbids:
				if forbid == nil || r.rank < forbid.rank {
					forbid = r
				}
			default:
				permitted = true
				if permit == nil {
					permit = r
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
