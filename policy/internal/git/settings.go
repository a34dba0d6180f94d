package git

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// settings are the values given to one call, in order, by lower-case key.
type settings map[string][]word

// envSettings returns what GIT_CONFIG_COUNT and GIT_CONFIG_PARAMETERS set.
func envSettings(env map[string]word) settings {
	s := settings{}
	count, err := strconv.Atoi(string(env["GIT_CONFIG_COUNT"]))
	for i := 0; err != nil || i < count; i++ {
		key, ok := env["GIT_CONFIG_KEY_"+strconv.Itoa(i)]
		if !ok {
			break
		}
		s.add(key, envValue(env, "GIT_CONFIG_VALUE_"+strconv.Itoa(i)))
	}
	for _, pair := range splitWords(env["GIT_CONFIG_PARAMETERS"]) {
		s.addPair(pair)
	}
	return s
}

func envValue(env map[string]word, name string) word {
	if value, ok := env[name]; ok {
		return value
	}
	return program.Unknown
}

func (s settings) add(key, value word) {
	lower := strings.ToLower(string(key))
	s[lower] = append(s[lower], value)
}

// addPair takes key=value, or a key alone, which means true.
func (s settings) addPair(pair word) {
	key, value, found := pair.Cut("=")
	if !found {
		value = "true"
	}
	s.add(key, value)
}

func (s settings) keys() []string { return slices.Sorted(maps.Keys(s)) }

func (s settings) last(key string) (word, bool) {
	if all := s[key]; len(all) > 0 {
		return all[len(all)-1], true
	}
	return "", false
}

// on reports whether key is set to anything but false.
func (s settings) on(key string) bool {
	value, _ := s.last(key)
	return !isFalse(value)
}

func isFalse(value word) bool {
	return value == "" || program.InList("false no off 0", strings.ToLower(string(value)))
}

// autocorrects reports whether git would run its best guess for a misspelt subcommand.
func (s settings) autocorrects() bool {
	value, _ := s.last("help.autocorrect")
	return !isFalse(value) && !program.InList("never show", value)
}

// mayAlias reports whether a key that is not known could define an alias.
func (s settings) mayAlias() bool {
	return slices.ContainsFunc(s.keys(), func(key string) bool {
		section, _, _ := word(key).Cut(".")
		return !word(key).Known() && section.MayEqual("alias")
	})
}

// keyOf names a setting of one remote or branch.
func keyOf(section string, name word, variable string) string {
	return section + "." + strings.ToLower(string(name)) + "." + variable
}

// splitWords splits as git splits an alias: quotes and backslashes count, and
// the shell's operators do not.
func splitWords(text word) []word {
	var (
		words   []word
		current []byte
		quote   byte
		started bool
	)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			if started {
				words = append(words, word(current))
			}
			current, started = current[:0], false
			continue
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'' && i+1 < len(text):
			i++
			current = append(current, text[i])
		default:
			current = append(current, c)
		}
		started = true
	}
	if started {
		words = append(words, word(current))
	}
	return words
}

func (g *command) parseConfig() program.Parsed {
	return program.Flags{
		Value: "-f -t --file --blob --type --default --comment --value --url",
		Bool:  configReads + " " + configRemoves + " --add --replace-all --edit", Abbreviated: true,
	}.Parse(g.args)
}

const (
	configReads   = "-l --list --get --get-all --get-regexp --get-urlmatch --get-color --get-colorbool"
	configRemoves = "--unset --unset-all --remove-section --rename-section"
)

// config checks an alias or a command when it is stored, because a later use does not show it.
func (g *command) config() {
	p := g.parseConfig()
	if operand(p, 0) == "set" {
		p.Operands = operandsAfter(p, 1)
	}
	if p.Has(configReads+" "+configRemoves) || len(p.Operands) < 2 {
		return
	}
	key, value := strings.ToLower(string(p.Operands[0])), p.Operands[1]
	switch {
	case !strings.HasPrefix(key, "alias."):
		g.runSetting(key, value)
	case value.HasPrefix("!"):
		g.runScript(value[1:], nil)
	default:
		g.runCommand(append([]word{"git"}, splitWords(value)...))
	}
}
