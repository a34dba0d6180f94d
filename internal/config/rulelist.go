package config

import (
	"slices"

	"github.com/sandgate/sandgate/policy"
)

// A ruleList is a key of a policy block whose entries are the ids of rules.
type ruleList struct {
	key string
	// entries returns the key's value, and known the ids that it may hold.
	entries func(Policy) []string
	known   func(*policy.Set) []string
	// unknown is the error for any other id. It takes that id, and then a suggestion.
	unknown string
}

var (
	disabledRules = ruleList{
		key: "disable_rules", entries: func(p Policy) []string { return p.DisableRules }, known: (*policy.Set).Rules,
		unknown: "no policy in use has a rule %q; %s",
	}
	askedRules = ruleList{
		key: "ask", entries: func(p Policy) []string { return p.Ask }, known: (*policy.Set).ForbidRules,
		unknown: "no policy in use has a forbid rule %q, and nothing else can be asked, such as default_deny or the gate's own refusals; %s",
	}
)

// checkRuleList checks that each id in the list names a rule. An id in the
// top-level list may name a rule of any sandbox or template that inherits that list.
func (c *Config) checkRuleList(top keyPath, list ruleList) {
	shared := []Policy{c.Policy}
	check := func(owner keyPath, p Policy) {
		if owner.key("policy").key(list.key).isSet() {
			list.check(owner, p)
		} else {
			shared = append(shared, p)
		}
	}
	for i, s := range c.Sandboxes {
		check(top.key("sandboxes").item(i), s.Policy)
	}
	for i, t := range c.Templates {
		check(top.key("templates").item(i), t.Policy)
	}
	list.check(top, shared...)
}

// check looks for the entries of the first policy, which is owner's, among the rules of all.
func (list ruleList) check(owner keyPath, policies ...Policy) {
	at, ids := owner.key("policy").key(list.key), list.entries(policies[0])
	if len(ids) == 0 || at.loader.err() != nil {
		return
	}
	var known []string
	for _, p := range policies {
		for _, locked := range []bool{true, false} {
			set, err := p.compile(locked)
			if err != nil {
				at.errorf("cannot be checked: %v", err)
				return
			}
			known = append(known, list.known(set)...)
		}
	}
	slices.Sort(known)
	for i, id := range ids {
		if !slices.Contains(known, id) {
			at.item(i).errorf(list.unknown, id, suggest(id, slices.Compact(slices.Clone(known))))
		} else if list.key == askedRules.key && id == "forbid_git_push_main" {
			at.item(i).warnf("lets one approval move a protected branch with no review or checks")
		}
	}
}

func (p Policy) compile(locked bool) (*policy.Set, error) {
	rules, err := p.Rules(locked)
	if err != nil {
		return nil, err
	}
	return policy.Compile(rules)
}
