// Package git reads git commands: what they push, merge, move and run.
package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

// Register adds the reader of git, and of its dashed forms such as git-push.
func Register(t *program.Table) {
	t.Add("git git-*", read)
	t.Suspect("git")
}

// A command is one git call with its global options taken out.
type command struct {
	call   *program.Call
	report *program.Report
	// args follow the subcommand.
	args []word
	dir  word
	// settings are those given to this call, by lower-case key.
	settings map[string]word
	// gitDir is set when the repository is not found from dir.
	gitDir word
}

func read(c *program.Call, r *program.Report) {
	g := &command{call: c, report: r, args: c.Args[1:], dir: c.Dir, gitDir: c.Env["GIT_DIR"], settings: envSettings(c.Env)}
	name, dashed := strings.CutPrefix(string(c.Name()), "git-")
	if !dashed {
		if !g.takeGlobalOptions() {
			r.ReadOnly = true
			return
		}
		name, g.args = string(g.args[0]), g.args[1:]
	}
	r.Subcommand = word(name).String()
	g.runSettings()
	switch {
	case !word(name).Fixed():
		r.AddUnknown(c)
	case len(g.args) == 1 && program.Listed("-h --help", g.args[0]):
		r.ReadOnly = len(g.settings) == 0
	default:
		// Git ignores an alias that has a subcommand's name, so both are read.
		g.followAlias(name)
		g.subcommand(name)
		r.ReadOnly = g.onlyReads(name)
	}
}

func (g *command) subcommand(name string) {
	switch name {
	case "push", "send-pack", "http-push":
		g.push()
	case "subtree":
		g.subtree()
	case "merge":
		g.merge()
	case "pull":
		g.pull()
	case "rebase":
		g.rebase()
	case "fetch":
		g.fetch()
	case "branch":
		g.branch()
	case "checkout", "switch", "worktree":
		g.resetOnSwitch()
	case "update-ref":
		g.updateRef()
	case "submodule":
		g.submodule()
	case "bisect":
		g.bisect()
	}
}

// takeGlobalOptions reports whether a subcommand follows them.
func (g *command) takeGlobalOptions() bool {
	p := program.Flags{
		Value:   "-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source --shallow-file",
		Leading: true,
	}.Parse(g.args)
	for _, o := range p.Options {
		key, value, _ := o.Value.Cut("=")
		switch o.Name {
		case "-C":
			g.dir = program.Resolve(g.dir, o.Value)
		case "--git-dir":
			g.gitDir = o.Value
		case "-c":
			g.settings[strings.ToLower(string(key))] = value
		case "--config-env":
			g.settings[strings.ToLower(string(key))] = envValue(g.call.Env, string(value))
		case "--exec-path":
			g.settings["exec-path"] = o.Value
		}
	}
	g.args = p.Operands
	return len(g.args) > 0 && !p.Has("-h --help -v --version")
}

// envSettings returns what GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n set.
func envSettings(env map[string]word) map[string]word {
	settings := map[string]word{}
	for name, key := range env {
		if n, ok := strings.CutPrefix(name, "GIT_CONFIG_KEY_"); ok {
			settings[strings.ToLower(string(key))] = envValue(env, "GIT_CONFIG_VALUE_"+n)
		}
	}
	return settings
}

func envValue(env map[string]word, name string) word {
	if value, ok := env[name]; ok {
		return value
	}
	return program.Unknown
}

// inScratch reports whether the repository lies in the sandbox's own $TMPDIR.
func (g *command) inScratch() bool { return g.isScratch(".") && g.isScratch(g.gitDir) }

func (g *command) isScratch(name word) bool {
	site, full := g.call.Site, program.Resolve(g.dir, name)
	return !g.call.Remote && full.Known() && full.Within(site.TempDir) && !full.Within(site.Workspace)
}
