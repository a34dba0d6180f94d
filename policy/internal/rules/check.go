package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"
	"github.com/cedar-policy/cedar-go/x/exp/schema/validate"
)

var errNothingToPermit = errors.New(`this permit would have no effect, as its action can only be forbidden; permit Action::"shell:spawn" or a file action instead`)

func newValidator(actions []*action) *validate.Validator {
	schema := &resolved.Schema{Entities: map[types.EntityType]resolved.Entity{}, Actions: map[types.EntityUID]resolved.Action{}}
	for _, a := range actions {
		schema.Entities[a.principal] = resolved.Entity{Name: a.principal}
		schema.Entities[a.resource] = resolved.Entity{Name: a.resource}
		schema.Actions[a.uid] = resolved.Action{Entity: types.Entity{UID: a.uid}, AppliesTo: &resolved.AppliesTo{
			Principals: []types.EntityType{a.principal}, Resources: []types.EntityType{a.resource}, Context: a.context,
		}}
	}
	return validate.New(schema)
}

// check validates a rule against the vocabulary, and returns the actions that it applies to.
func (s *Set) check(rule *ast.Policy, use usage) ([]*action, error) {
	if err := s.checkEntities(use); err != nil {
		return nil, err
	}
	named := entitiesIn(rule.Action)
	_, anyAction := rule.Action.(ast.ScopeTypeAll)
	if !anyAction && len(named) == 0 {
		return nil, errors.New("the list of actions is empty; name one")
	}
	var actions []*action
	var uids []types.EntityUID
	for _, a := range s.actions {
		applies := anyAction && a.box == use.forBox() || slices.Contains(named, a.uid)
		if applies && (a.needsPermit || rule.Effect == ast.EffectForbid) {
			actions, uids = append(actions, a), append(uids, a.uid)
		}
	}
	if len(actions) == 0 {
		return nil, errNothingToPermit
	}
	if err := checkNames(use, actions); err != nil {
		return nil, err
	}
	narrowed := *rule
	narrowed.Action = ast.ScopeTypeInSet{Entities: uids}
	narrowed.Conditions = asOneCondition(rule.Conditions)
	if err := s.validator.Policy("", &narrowed); err != nil {
		return nil, explainType(err, rule, use, actions)
	}
	return actions, nil
}

// asOneCondition joins a rule's clauses with &&, so that the validator sees that a test
// in one clause guards the later ones. It would otherwise check each clause separately.
func asOneCondition(conditions []ast.ConditionType) []ast.ConditionType {
	if len(conditions) == 0 {
		return nil
	}
	all := ast.True()
	for _, c := range conditions {
		clause := ast.NewNode(narrowByAction(c.Body))
		if c.Condition == ast.ConditionUnless {
			clause = ast.Not(clause)
		}
		all = all.And(clause)
	}
	return []ast.ConditionType{{Condition: ast.ConditionWhen, Body: all.AsIsNode()}}
}

// narrowByAction rewrites `action == A` as `action in [A]`, the only form that
// tells the validator which attributes the rest of the condition has.
func narrowByAction(n ast.IsNode) ast.IsNode {
	switch n := n.(type) {
	case ast.NodeTypeAnd:
		n.Left, n.Right = narrowByAction(n.Left), narrowByAction(n.Right)
		return n
	case ast.NodeTypeOr:
		n.Left, n.Right = narrowByAction(n.Left), narrowByAction(n.Right)
		return n
	case ast.NodeTypeEquals:
		if v, ok := n.Left.(ast.NodeTypeVariable); ok && v.Name == "action" {
			return ast.Action().In(ast.Set(ast.NewNode(n.Right))).AsIsNode()
		}
	}
	return n
}

func (s *Set) checkEntities(use usage) error {
	for _, uid := range use.entities {
		switch {
		case slices.ContainsFunc(s.actions, func(a *action) bool { return a.uid == uid }):
		case uid.Type == "Action":
			var names []string
			for _, a := range s.actions {
				if !a.box {
					names = append(names, string(a.uid.ID))
				}
			}
			return fmt.Errorf("there is no action %s; the actions are %s", uid, strings.Join(names, ", "))
		case isBox(uid.Type) && strings.HasSuffix(string(uid.Type), "::Action"):
			return fmt.Errorf(`%s is not supported: of Strands Box's actions only "shell:spawn" is; remove the rule, or write it with Sandgate's actions`, uid)
		case isBox(uid.Type) && uid != boxPrincipal() && uid != boxResource():
			return fmt.Errorf("there is no entity %s; a Box rule's principal is %s and its resource %s", uid, boxPrincipal(), boxResource())
		}
	}
	for _, t := range use.entityTypes {
		if !slices.ContainsFunc(s.actions, func(a *action) bool { return t == a.principal || t == a.resource || t == a.uid.Type }) {
			return fmt.Errorf(`there is no entity type %s; write Client::"NAME", Action::"NAME" or Sandbox::"NAME"`, t)
		}
	}
	return nil
}

// checkNames finds wrong names that pass the type check but would keep a rule from ever matching.
func checkNames(use usage, actions []*action) error {
	known := resolved.RecordType{}
	for _, a := range actions {
		maps.Copy(known, a.context)
	}
	if err := checkAttributes("context", use.attributes, known); err != nil {
		return err
	}
	input, _ := known[boxInput].Type.(resolved.RecordType)
	if err := checkAttributes("context.input", use.inputs, input); err != nil {
		return err
	}
	if slices.Contains(use.attributes, "tool") && slices.Contains(use.literals, "sandbox_shell") && !slices.Contains(use.literals, "sandbox_bash") {
		return errors.New(`context.tool is never "sandbox_shell"; write "sandbox_bash", which covers both names`)
	}
	return nil
}

func checkAttributes(owner string, used []types.String, known resolved.RecordType) error {
	for _, name := range used {
		if _, ok := known[name]; ok {
			continue
		}
		var names []string
		for _, name := range slices.Sorted(maps.Keys(known)) {
			names = append(names, string(name))
		}
		return fmt.Errorf("the rule's action has no attribute %s.%s; it has %s", owner, string(name), strings.Join(names, ", "))
	}
	return nil
}

// explainType rewrites the validator's first error as a message that an operator can act on.
func explainType(err error, rule *ast.Policy, use usage, actions []*action) error {
	for _, a := range actions {
		for _, name := range use.attributes {
			if _, ok := a.context[name]; !ok && strings.Contains(err.Error(), "attribute `"+string(name)+"`") {
				return fmt.Errorf("%s has no attribute context.%s; name the rule's action, or test `context has %[2]s` first", a.uid, string(name))
			}
		}
	}
	a := actions[0]
	for want, scope := range map[types.EntityType]ast.IsScopeNode{a.principal: rule.Principal, a.resource: rule.Resource} {
		if slices.ContainsFunc(entitiesIn(scope), func(uid types.EntityUID) bool { return uid.Type != want }) {
			return fmt.Errorf("the principal of %s is a %s, and its resource a %s", a.uid, a.principal, a.resource)
		}
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("type error: %s; docs/policy.md gives the type of each attribute", first)
}
