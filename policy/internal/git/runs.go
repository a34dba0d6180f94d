package git

import (
	"maps"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// runScript states that git gives script to sh, with args after it.
func (g *command) runScript(script word, args []word) {
	run := g.call.Script(script)
	if len(args) > 0 {
		run.Script += ` "$@"`
		run.Args = append([]word{"sh"}, args...)
	}
	run.Dir = g.dir
	g.report.Runs = append(g.report.Runs, run)
}

// followAlias runs an alias that the call itself defines.
func (g *command) followAlias(name string) {
	alias, ok := g.settings["alias."+strings.ToLower(name)]
	if !ok {
		return
	}
	if alias.HasPrefix("!") {
		g.runScript(alias[1:], g.args)
		return
	}
	// The alias is left out, so that one which names itself ends.
	script := word("git")
	if g.gitDir != "" {
		script += " --git-dir " + g.gitDir.Quoted()
	}
	for _, key := range slices.Sorted(maps.Keys(g.settings)) {
		if key != "alias."+strings.ToLower(name) {
			script += " -c " + (word(key) + "=" + g.settings[key]).Quoted()
		}
	}
	g.runScript(script+" "+alias, g.args)
}

// runSettings follows the commands that settings and variables name.
func (g *command) runSettings() {
	for key := range strings.FieldsSeq("core.sshcommand core.pager core.editor core.fsmonitor sequence.editor diff.external") {
		if script := g.settings[key]; script != "" {
			g.runScript(script, nil)
		}
	}
	for name := range strings.FieldsSeq("GIT_SSH_COMMAND GIT_PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_EXTERNAL_DIFF") {
		if script := g.call.Env[name]; script != "" {
			g.runScript(script, nil)
			g.report.Runs[len(g.report.Runs)-1].Setenv(name, "")
		}
	}
}

func (g *command) submodule() {
	p := program.Flags{Leading: true}.Parse(g.args)
	if operand(p, 0) != "foreach" {
		return
	}
	if p = (program.Flags{Leading: true}).Parse(after(p, 1)); len(p.Operands) > 0 {
		g.dir += "/" + program.Unknown
		g.runScript(p.Operands[0], p.Operands[1:])
	}
}

func (g *command) bisect() {
	if len(g.args) > 1 && g.args[0] == "run" {
		g.runScript(g.args[1].Quoted(), g.args[2:])
	}
}
