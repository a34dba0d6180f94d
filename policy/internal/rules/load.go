package rules

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

// BuiltinPrefix begins the names of the built-in sources.
const BuiltinPrefix = "builtin/"

const disableHint = "An operator can lift this rule with disable_rules."

// New returns a set that has no rules yet.
func New() *Set {
	s := &Set{byFact: map[reflect.Type][]*action{}}
	add := func(f fact.Fact, a *action) {
		s.actions = append(s.actions, a)
		s.byFact[reflect.TypeOf(f)] = append(s.byFact[reflect.TypeOf(f)], a)
	}
	for _, row := range fact.Vocabulary() {
		attributes := attributesOf(row.Fact)
		add(row.Fact, &action{
			uid: types.NewEntityUID("Action", types.String(row.Name)), principal: "Client", resource: "Sandbox",
			needsPermit: row.NeedsPermit, attributes: attributes, context: contextType(attributes),
		})
	}
	add(fact.Spawn{}, boxSpawn())
	s.validator = newValidator(s.actions)
	return s
}

// Load adds the rules of one Cedar file, after those already there. Rules whose
// ids are in disabled are checked and listed, but never applied.
func (s *Set) Load(name, text string, disabled []string) error {
	policies, err := parse(name, text)
	if err != nil {
		return fmt.Errorf("policy %w", err)
	}
	for _, p := range policies {
		r := newRule(name, p)
		r.order, r.Disabled = len(s.Rules), slices.Contains(disabled, r.ID)
		if err := s.add(r); err != nil {
			return fmt.Errorf("policy %s:%d: %w", name, p.Position().Line, err)
		}
	}
	return nil
}

func newRule(source string, p *cedar.Policy) *Rule {
	annotations := p.Annotations()
	// Agents see the id, so it leaves out where the gateway keeps the file.
	where := fmt.Sprintf("%s:%d", strings.Join(strings.Fields(path.Base(source)), "_"), p.Position().Line)
	r := &Rule{
		ID:      cmp.Or(string(annotations["id"]), where),
		Reason:  strings.TrimSpace(string(annotations["description"])),
		Summary: string(annotations["summary"]),
		Forbids: p.Effect() == cedar.Forbid,
		policy:  p,
	}
	switch {
	case !r.Forbids:
		r.Reason = cmp.Or(r.Reason, "The rule at "+where+" permits this.")
	case r.Reason == "":
		r.Reason = "The rule at " + where + " forbids this. Do the task without it, or ask the operator. " + disableHint
	case strings.HasPrefix(source, BuiltinPrefix) && !namesASetting(r.Reason):
		r.Reason += " " + disableHint
	}
	return r
}

func namesASetting(reason string) bool {
	return slices.ContainsFunc([]string{"disable_rules", "allow_secret_files", "sandgate unlock"},
		func(setting string) bool { return strings.Contains(reason, setting) })
}

// add validates r and indexes it by its actions.
func (s *Set) add(r *Rule) error {
	tree := (*ast.Policy)(r.policy.AST())
	use := usageOf(tree)
	actions, err := s.check(tree, use)
	if err != nil {
		return err
	}
	s.Rules = append(s.Rules, r)
	if r.Disabled {
		return nil
	}
	_, anyPrincipal := tree.Principal.(ast.ScopeTypeAll)
	_, anyResource := tree.Resource.(ast.ScopeTypeAll)
	r.sameAtGate = use.sameAtGate()
	r.unconditional = anyPrincipal && anyResource && len(tree.Conditions) == 0
	for _, a := range actions {
		a.rules = append(a.rules, r)
		for _, attr := range a.attributes {
			if use.needs(attr.name) && !slices.ContainsFunc(a.used, func(have attribute) bool { return have.name == attr.name }) {
				a.used = append(a.used, attr)
			}
		}
	}
	return nil
}
