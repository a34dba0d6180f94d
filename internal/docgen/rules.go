package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-policy/cedar-go"

	"github.com/sandgate/sandgate/policy"
)

// builtinPolicies leaves out guardrails, whose rules are part of each of these.
var builtinPolicies = []string{"merge-locked", "merge-unlocked", "topic-branch", "pull-request", "read-only"}

// A rule is one row. Policies that give an id different meanings get a row each.
type rule struct{ id, denies string }

// rulesTable lists the built-in forbid rules. Each is described by its @denies,
// which only the manual uses, or else by the @summary that agents read.
func rulesTable() (table, error) {
	policiesOf := map[rule][]string{}
	for _, name := range builtinPolicies {
		rules, err := forbidRules(name)
		if err != nil {
			return table{}, err
		}
		for _, r := range rules {
			policiesOf[r] = append(policiesOf[r], name)
		}
	}
	t := table{header: []string{"Rule", "Denies", "In"}}
	for _, r := range slices.SortedFunc(maps.Keys(policiesOf), func(a, b rule) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(len(policiesOf[b]), len(policiesOf[a])), cmp.Compare(a.denies, b.denies))
	}) {
		t.rows = append(t.rows, []string{code(r.id), r.denies, namePolicies(policiesOf[r])})
	}
	return t, nil
}

func forbidRules(name string) (rules []rule, err error) {
	sources, ok := policy.Builtin(name)
	if !ok {
		return nil, fmt.Errorf("there is no built-in policy called %s", name)
	}
	for _, source := range sources {
		list, err := cedar.NewPolicyListFromBytes(source.Name, []byte(source.Text))
		if err != nil {
			return nil, err
		}
		for _, p := range list {
			if p.Effect() != cedar.Forbid {
				continue
			}
			notes := p.Annotations()
			r := rule{string(notes["id"]), string(cmp.Or(notes["denies"], notes["summary"]))}
			if r.denies == "" {
				return nil, fmt.Errorf("%s: give the rule %s a @denies or a @summary", source.Name, r.id)
			}
			rules = append(rules, r)
		}
	}
	return rules, nil
}

// namePolicies names some of the built-in policies in the fewest words.
func namePolicies(names []string) string {
	others := slices.DeleteFunc(slices.Clone(builtinPolicies), func(name string) bool { return slices.Contains(names, name) })
	switch len(others) {
	case 0:
		return "all"
	case 1:
		return "all but " + code(others...)
	}
	return code(names...)
}
