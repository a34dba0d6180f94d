// Package sshopts parses OpenSSH client options and holds the allowlist of
// those that cannot run a command or expose a file on the client's machine.
// It does no I/O.
package sshopts

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/mattn/go-shellwords"
)

// An Option is one setting, as given to ssh -o.
type Option struct {
	// Name is spelled as in ssh_config(5) if this package knows the option,
	// and as it was written if not.
	Name string
	// Value has no quotes if it is a single plain word. Any other value,
	// such as a command line, is kept as it was written.
	Value string
}

// String returns the option as an argument for ssh -o.
func (o Option) String() string { return o.Name + "=" + o.Value }

var (
	// OpenSSH drops a pair of double quotes wherever it opens in a name.
	namePattern = regexp.MustCompile(`^[ \t=]*([^ \t="]*"[^"]*"|[^ \t=]*)[ \t]*=?[ \t]*`)
	plainName   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
	quotedWord  = regexp.MustCompile(`^("[^\s"'\\#]*"|'[^\s"'\\#]*')$`)
)

// Parse reads "Name=value" or "Name value", in any letter case, spacing and
// quoting. It fails on a missing name or value and on control characters,
// newlines among them. It does not apply the allowlist: see [Check].
func Parse(s string) (Option, error) {
	if strings.ContainsFunc(s, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return Option{}, fmt.Errorf("SSH option %q holds a newline or another control character", s)
	}
	text := strings.TrimSpace(s)
	if strings.HasPrefix(text, "'") || strings.HasPrefix(text, `"`) {
		// The whole option may still be in the quotes that it had on a command line.
		parser := shellwords.NewParser()
		if words, err := parser.Parse(text); err == nil && parser.Position < 0 && len(words) == 1 {
			text = words[0]
		}
	}
	match := namePattern.FindStringSubmatch(text)
	name := strings.NewReplacer(`"`, "", "'", "").Replace(match[1])
	if !plainName.MatchString(name) {
		return Option{}, fmt.Errorf("SSH option %q does not start with a name: write it as Name=value", s)
	}
	option := Option{Name: canonical(name), Value: strings.TrimSpace(text[len(match[0]):])}
	if quotedWord.MatchString(option.Value) {
		option.Value = option.Value[1 : len(option.Value)-1]
	}
	if option.Value == "" {
		return Option{}, fmt.Errorf("SSH option %s has no value: write it as %[1]s=value", option.Name)
	}
	return option, nil
}

// Check parses options and refuses, by name, the first one that is not on the
// allowlist. allowUnsafe lifts the allowlist and nothing else: a listed option
// must still have a valid value, and only one.
func Check(options []string, allowUnsafe bool) ([]Option, error) {
	var parsed []Option
	seen := map[string]string{}
	for _, text := range options {
		option, err := Parse(text)
		if err != nil {
			return nil, err
		}
		if checkValue := allowed[option.Name]; checkValue != nil {
			if err := checkValue(option.Value); err != nil {
				return nil, fmt.Errorf("SSH option %s cannot be %q: %w", option.Name, option.Value, err)
			}
			if first, ok := seen[option.Name]; ok && first != option.Value {
				return nil, fmt.Errorf("SSH option %s is both %q and %q: keep one", option.Name, first, option.Value)
			}
			seen[option.Name] = option.Value
		} else if !allowUnsafe {
			return nil, fmt.Errorf("SSH option %s is not allowed: %s; remove it, or set allow_unsafe_ssh_options in the configuration file",
				option.Name, whyRefused(option.Name))
		}
		parsed = append(parsed, option)
	}
	return parsed, nil
}
