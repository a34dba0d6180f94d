package config

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy"
)

// Policy picks the rules for each state of the lock. An entry of Locked or
// Unlocked is the name of a built-in policy or the path of a file.
type Policy struct {
	Locked            []string  `mapstructure:"locked"`
	Unlocked          []string  `mapstructure:"unlocked"`
	ProtectedBranches []string  `mapstructure:"protected_branches"`
	Mode              string    `mapstructure:"mode"`
	DisableRules      []string  `mapstructure:"disable_rules"`
	AllowSecretFiles  []string  `mapstructure:"allow_secret_files"`
	Wrappers          []Wrapper `mapstructure:"wrappers"`
}

// The values of Policy.Mode.
const (
	ModeEnforce = "enforce"
	ModeLogOnly = "log_only"
)

// A Wrapper describes a program that runs the command in its arguments.
type Wrapper struct {
	// Command is the program and any subcommands, such as "mytool run".
	Command string `mapstructure:"command"`
	// ValueFlags are the flags that take a value.
	ValueFlags []string `mapstructure:"value_flags"`
	// Operands counts the arguments between the flags and the command.
	Operands int `mapstructure:"operands"`
}

// Rules reads the policies for one state of the lock, ready to compile.
func (p Policy) Rules(locked bool) (policy.Config, error) {
	rules := policy.Config{ProtectedBranches: p.ProtectedBranches, DisableRules: p.DisableRules, AllowSecretFiles: p.AllowSecretFiles}
	for _, w := range p.Wrappers {
		rules.Wrappers = append(rules.Wrappers, policy.Wrapper{Command: w.Command, ValueFlags: w.ValueFlags, Operands: w.Operands})
	}
	entries := p.Unlocked
	if locked {
		entries = p.Locked
	}
	for _, entry := range entries {
		sources, ok := policy.Builtin(entry)
		if !ok {
			text, err := readFile(entry)
			if err != nil {
				return policy.Config{}, fmt.Errorf("policy %q is neither built in nor a readable file: %w", entry, err)
			}
			sources = []policy.Source{{Name: entry, Text: string(text)}}
		}
		rules.Sources = append(rules.Sources, sources...)
	}
	return rules, nil
}

func defaultPolicy() Policy {
	return Policy{
		Locked:            []string{"merge-locked"},
		Unlocked:          []string{"merge-unlocked"},
		ProtectedBranches: []string{"main", "master"},
		Mode:              ModeEnforce,
	}
}

// normalize checks the keys that this policy block sets, and copies the others from parent.
func (p *Policy) normalize(at keyPath, parent Policy) {
	normalizePolicyList(at.key("locked"), p.Locked)
	normalizePolicyList(at.key("unlocked"), p.Unlocked)
	at.key("mode").oneOf(&p.Mode, parent.Mode, ModeEnforce, ModeLogOnly)
	if p.Mode == ModeLogOnly && at.key("mode").isSet() {
		at.key("mode").warnf("log_only denies nothing: every command runs")
	}
	checkProtectedBranches(at.key("protected_branches"), p.ProtectedBranches)
	checkGlobs(at.key("allow_secret_files"), p.AllowSecretFiles)
	for i, w := range p.Wrappers {
		w.check(at.key("wrappers").item(i))
	}

	inherit(&p.Locked, parent.Locked)
	inherit(&p.Unlocked, parent.Unlocked)
	inherit(&p.ProtectedBranches, parent.ProtectedBranches)
	inherit(&p.DisableRules, parent.DisableRules)
	inherit(&p.AllowSecretFiles, parent.AllowSecretFiles)
	inherit(&p.Wrappers, parent.Wrappers)
}

// inherit fills in a list that was left out. One that was written empty stays so.
func inherit[T any](list *[]T, parent []T) {
	if *list == nil {
		*list = slices.Clone(parent)
	}
}

func normalizePolicyList(at keyPath, entries []string) {
	if entries != nil && len(entries) == 0 {
		at.errorf("is empty, which would deny every command: name a policy, or leave the key out")
	}
	for i, entry := range entries {
		if _, ok := policy.Builtin(entry); ok {
			continue
		}
		at.item(i).resolvePrivate(&entries[i], "a policy file")
		if info, err := os.Stat(entries[i]); err != nil || info.IsDir() {
			at.item(i).errorf("%q is not a built-in policy, such as merge-locked, and there is no file %s", entry, entries[i])
		}
	}
}

func checkGlobs(at keyPath, globs []string) {
	for i, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil || glob == "" {
			at.item(i).errorf("%q is not a valid name or glob", glob)
		} else if strings.Contains(glob, ", ") {
			at.item(i).errorf("%q looks like several entries: give each its own list item", glob)
		}
	}
}

func (w Wrapper) check(at keyPath) {
	if _, err := splitArgv(w.Command); err != nil {
		at.key("command").errorf("%v", err)
	}
	for i, flag := range w.ValueFlags {
		if !strings.HasPrefix(flag, "-") {
			at.key("value_flags").item(i).errorf("%q is not a flag: start it with -", flag)
		}
	}
	if w.Operands < 0 {
		at.key("operands").errorf("cannot be negative")
	}
}

// checkDisabledRules checks that each id in a disable_rules list names a rule. An id in
// the top-level list may name a rule of any sandbox or template that inherits that list.
func (c *Config) checkDisabledRules(top keyPath) {
	shared := []Policy{c.Policy}
	check := func(owner keyPath, p Policy) {
		if at := owner.key("policy").key("disable_rules"); at.isSet() {
			checkRuleIDs(at, p.DisableRules, p)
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
	checkRuleIDs(top.key("policy").key("disable_rules"), c.Policy.DisableRules, shared...)
}

func checkRuleIDs(at keyPath, ids []string, policies ...Policy) {
	if len(ids) == 0 || at.loader.err() != nil {
		return
	}
	var known []string
	for _, p := range policies {
		for _, locked := range []bool{true, false} {
			defined, err := p.ruleIDs(locked)
			if err != nil {
				at.errorf("cannot be checked: %v", err)
				return
			}
			known = append(known, defined...)
		}
	}
	slices.Sort(known)
	for i, id := range ids {
		if !slices.Contains(known, id) {
			at.item(i).errorf("no policy in use has a rule %q; %s", id, suggest(id, slices.Compact(slices.Clone(known))))
		}
	}
}

func (p Policy) ruleIDs(locked bool) ([]string, error) {
	rules, err := p.Rules(locked)
	if err != nil {
		return nil, err
	}
	set, err := policy.Compile(rules)
	if err != nil {
		return nil, err
	}
	return set.Rules(), nil
}
