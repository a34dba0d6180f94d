package git

import (
	"maps"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// The variables that name a command.
const (
	editorVariables  = "GIT_EDITOR GIT_SEQUENCE_EDITOR EDITOR VISUAL"
	commandVariables = "GIT_SSH_COMMAND GIT_SSH GIT_PAGER PAGER GIT_EXTERNAL_DIFF GIT_ASKPASS GIT_PROXY_COMMAND"
)

// runScript reports that git runs script with sh, passing it args.
func (g *command) runScript(script word, args []word) {
	run := g.call.Script(script)
	if len(args) > 0 {
		run.Script += ` "$@"`
		run.Args = append([]word{"sh"}, args...)
	}
	g.start(run)
}

func (g *command) runCommand(args []word) { g.start(g.call.Command(args)) }

// start reports a child of git, which inherits the repository and the settings. Settings that
// name a command are dropped: they have been checked already, and could recurse into git.
func (g *command) start(run program.Run) {
	run.Dir = g.dir
	run.Env = make(map[string]word, len(g.call.Env)+4)
	maps.Copy(run.Env, g.call.Env)
	for name := range strings.FieldsSeq(editorVariables + " " + commandVariables) {
		delete(run.Env, name)
	}
	var pairs []word
	for _, key := range g.settings.keys() {
		if namesCommand(key) {
			continue
		}
		for _, value := range g.settings[key] {
			pairs = append(pairs, (word(key) + "=" + value).Quoted())
		}
	}
	run.Env["GIT_CONFIG_COUNT"], run.Env["GIT_CONFIG_PARAMETERS"] = "0", program.Join(pairs, " ")
	run.Env["GIT_DIR"], run.Env["GIT_WORK_TREE"] = g.gitDir, g.workTree
	g.report.Runs = append(g.report.Runs, run)
}

// maxRuns limits the commands that one call may name, so that the time to check it stays linear.
const maxRuns = 64

// runConfigured reports the scripts that options, settings or variables tell git to
// run. It skips booleans, and reports an unknown word once there are more than maxRuns.
func (g *command) runConfigured(scripts ...word) {
	for _, script := range scripts {
		switch {
		case isFalse(script) || script == "true":
		case len(g.report.Runs) < maxRuns:
			g.runScript(script, nil)
		default:
			g.report.ReadOnly = false
			g.report.AddUnknown(g.call)
		}
	}
}

// namesCommand reports whether the value of a setting is a command.
func namesCommand(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	return section == "pager" || program.InList("core.sshcommand core.pager core.editor core.fsmonitor core.askpass core.gitproxy "+
		"core.alternaterefscommand sequence.editor diff.external diff.command diff.textconv difftool.cmd mergetool.cmd merge.driver "+
		"filter.clean filter.smudge filter.process credential.helper gpg.program gpg.defaultkeycommand interactive.difffilter "+
		"remote.uploadpack remote.receivepack uploadpack.packobjectshook submodule.update trailer.cmd trailer.command "+
		"browser.cmd man.cmd tar.command hook.command", section+"."+key[strings.LastIndexByte(key, '.')+1:])
}

func (g *command) runSetting(key string, value word) {
	switch {
	case strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, "url"):
		g.runTransport(value)
	case !namesCommand(key):
	case value.HasPrefix("!"):
		g.runConfigured(value[1:])
	case strings.HasPrefix(key, "credential.") || strings.HasPrefix(key, "submodule."): // a keyword, unless it is a path
		if value.HasPrefix("/") {
			g.runConfigured(value)
		}
	default:
		g.runConfigured(value)
	}
}

// runSettings reports the commands named in settings and variables, and with mayEdit the editors.
func (g *command) runSettings(mayEdit bool) {
	for _, key := range g.settings.keys() {
		for _, value := range g.settings[key] {
			g.runSetting(key, value)
		}
	}
	for name := range strings.FieldsSeq(commandVariables) {
		g.runConfigured(g.call.Env[name])
	}
	if mayEdit {
		for name := range strings.FieldsSeq(editorVariables) {
			g.runConfigured(g.call.Env[name])
		}
	}
}

// runTransport reports the command in an ext:: address, where "% " is an escaped space.
func (g *command) runTransport(address word) {
	text, ok := strings.CutPrefix(string(address), "ext::")
	if !ok {
		return
	}
	var quoted []word
	for field := range strings.FieldsSeq(strings.NewReplacer("%%", "%", "% ", "\x00").Replace(text)) {
		quoted = append(quoted, word(strings.ReplaceAll(field, "\x00", " ")).Quoted())
	}
	g.runConfigured(program.Join(quoted, " "))
}

// runOptions reports the commands named in the subcommand's options and addresses.
func (g *command) runOptions(name string) {
	var options string
	switch name {
	case "push", "send-pack":
		options = "--receive-pack --exec"
	case "fetch", "pull", "fetch-pack", "ls-remote", "archive":
		options = "--upload-pack --exec"
	case "clone":
		options = "-u --upload-pack"
		for _, pair := range (program.Flags{Value: "-c --config"}).Parse(g.args).Values("-c --config") {
			key, value, _ := pair.Cut("=")
			g.runSetting(strings.ToLower(string(key)), value)
		}
	case "difftool":
		options = "-x --extcmd"
	case "grep":
		p := program.Flags{Value: "-e -f", OptionalValue: "-O", Bool: "--open-files-in-pager", Abbreviated: true}.Parse(g.args)
		g.runConfigured(p.Values("-O --open-files-in-pager")...)
		return
	default:
		return
	}
	p := program.Flags{Value: options, Abbreviated: true}.Parse(g.args)
	g.runConfigured(p.Values(options)...)
	for _, address := range p.Operands {
		g.runTransport(address)
	}
}

func (g *command) submodule() {
	p := program.Flags{StopAtOperand: true}.Parse(g.args)
	if operand(p, 0) != "foreach" {
		return
	}
	if p = (program.Flags{StopAtOperand: true}).Parse(operandsAfter(p, 1)); len(p.Operands) > 0 {
		g.dir += "/" + program.Unknown
		g.runScript(p.Operands[0], p.Operands[1:])
	}
}

func (g *command) bisect() {
	if len(g.args) > 1 && g.args[0] == "run" {
		g.runScript(g.args[1].Quoted(), g.args[2:])
	}
}

func (g *command) forEachRepo() {
	p := program.Flags{Value: "--config", Abbreviated: true, StopAtOperand: true}.Parse(g.args)
	g.dir = program.Unknown
	g.runCommand(append([]word{"git"}, p.Operands...))
}
