package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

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
