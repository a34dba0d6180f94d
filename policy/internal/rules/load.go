package rules

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

// New returns a set that has no rules yet.
func New() *Set {
	s := &Set{byFact: map[reflect.Type]*action{}}
	for _, row := range fact.Vocabulary() {
		a := &action{
			uid:         types.NewEntityUID("Action", types.String(row.Name)),
			needsPermit: row.NeedsPermit,
			attributes:  attributesOf(row.Fact),
		}
		s.actions = append(s.actions, a)
		s.byFact[reflect.TypeOf(row.Fact)] = a
	}
	return s
}

// Load adds the rules of one Cedar file, after those already there. Rules whose
// ids are in disabled are checked and listed, but never applied.
func (s *Set) Load(name, text string, disabled []string) error {
	// Cedar ends a comment only at LF, so with CR alone one would hide every rule.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	policies, err := cedar.NewPolicyListFromBytes(name, []byte(text))
	if err != nil {
		return fmt.Errorf("policy %s: %w", name, err)
	}
	for _, p := range policies {
		notes := p.Annotations()
		where := fmt.Sprintf("%s:%d", name, p.Position().Line)
		r := &Rule{
			ID:      cmp.Or(string(notes["id"]), where),
			Reason:  cmp.Or(string(notes["description"]), "The rule at "+where+" decides this. Ask the operator if it is in your way."),
			Summary: string(notes["summary"]),
			Forbids: p.Effect() == cedar.Forbid,
			rank:    len(s.Rules),
			policy:  p,
		}
		r.Disabled = slices.Contains(disabled, r.ID)
		if err := s.add(r); err != nil {
			return fmt.Errorf("policy %s: %w", where, err)
		}
	}
	return nil
}

// add checks r against the vocabulary and files it under its actions.
func (s *Set) add(r *Rule) error {
	tree := (*ast.Policy)(r.policy.AST())
	actions, err := s.actionsIn(tree.Action)
	if err != nil {
		return err
	}
	if !r.Forbids {
		actions = slices.DeleteFunc(actions, func(a *action) bool { return !a.needsPermit })
		if len(actions) == 0 {
			return errNothingToPermit
		}
	}
	use := contextUseOf(tree)
	if err := use.check(actions); err != nil {
		return err
	}
	s.Rules = append(s.Rules, r)
	if r.Disabled {
		return nil
	}
	for _, a := range actions {
		a.rules = append(a.rules, r)
		for _, attr := range a.attributes {
			if use.needs(attr.name) && !hasAttribute(a.read, attr.name) {
				a.read = append(a.read, attr)
			}
		}
	}
	return nil
}

func (s *Set) actionsIn(scope ast.IsActionScopeNode) ([]*action, error) {
	var uids []types.EntityUID
	switch scope := scope.(type) {
	case ast.ScopeTypeEq:
		uids = append(uids, scope.Entity)
	case ast.ScopeTypeIn:
		uids = append(uids, scope.Entity)
	case ast.ScopeTypeInSet:
		uids = scope.Entities
	default:
		return slices.Clone(s.actions), nil
	}
	var found []*action
	for _, uid := range uids {
		i := slices.IndexFunc(s.actions, func(a *action) bool { return a.uid == uid })
		if i < 0 {
			return nil, fmt.Errorf("there is no action %s; docs/policy.md lists the actions", uid)
		}
		found = append(found, s.actions[i])
	}
	return found, nil
}
