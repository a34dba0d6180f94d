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
	// Locked are the [built-in policies](policy.md) and Cedar files for a locked sandbox. Write `./read-only` for a file
	// with a built-in's name.
	Locked []string `mapstructure:"locked"`
	// Unlocked is the same for an unlocked sandbox.
	Unlocked []string `mapstructure:"unlocked"`
	// ProtectedBranches are names or globs of branches.
	ProtectedBranches []string `mapstructure:"protected_branches"`
	// Mode is `enforce`, or `log_only`, which logs each denial and lets the call run.
	Mode string `mapstructure:"mode"`
	// DisableRules are ids of rules to leave out.
	DisableRules []string `mapstructure:"disable_rules"`
	// AllowSecretFiles are globs of files that do not count as secret. A relative one matches at any depth.
	AllowSecretFiles []string  `mapstructure:"allow_secret_files"`
	Wrappers         []Wrapper `mapstructure:"wrappers"`
	// Ask are ids of forbid rules that wait for [approval](approvals.md) instead of refusing.
	Ask []string `mapstructure:"ask"`
}

// The values of Policy.Mode.
const (
	ModeEnforce = "enforce"
	ModeLogOnly = "log_only"
)

// A Wrapper describes a program that runs the command in its arguments.
type Wrapper struct {
	// Command is a program of yours that runs the command in its arguments, such as `mytool run`. It is required.
	Command string `mapstructure:"command"`
	// ValueFlags are its flags that take a value.
	ValueFlags []string `mapstructure:"value_flags"`
	// Operands is how many other arguments come before the wrapped command.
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
	inherit(&p.Ask, parent.Ask)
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
