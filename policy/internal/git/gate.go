package git

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// This file tells whether a push goes through the gateway's git gate, which sees its real refs.

// peekLimit is the length at which what [program.Files] shows of a file may be cut short.
const peekLimit = 512

// isGateURL reports whether git sends its requests for address to the gate.
func (g *command) isGateURL(address word) bool {
	return slices.ContainsFunc(strings.Fields(g.call.Sandbox.GitGate), address.HasPrefix)
}

// isGated reports whether a push to repository, which may be empty, is sure to reach the gate or else to be judged again.
func (g *command) isGated(repository word) bool {
	sandbox := g.call.Sandbox
	switch {
	case sandbox.GitGate == "" || g.call.Remote || isPath(repository) || repository.HasPrefix("git://"):
		return false
	case sandbox.GitGate == program.AnyRemote:
		return true
	case sandbox.SpawnCheck: // The transport will show the real URL, but git:// has none, and a path is best judged before the script starts.
		return repository == "" || repository.Has(":") || !slices.ContainsFunc(g.remoteURLs(repository), func(address word) bool {
			return isPath(localPath(address)) || address.HasPrefix("git://")
		})
	case g.call.RemotesChanged || slices.ContainsFunc(g.settings.keys(), redirectsPushes):
		return false
	case repository.Has(":"):
		return g.isGateURL(repository)
	}
	urls := g.remoteURLs(repository)
	return len(urls) > 0 && !slices.ContainsFunc(urls, func(address word) bool { return !g.isGateURL(address) })
}

// redirectsPushes reports whether a setting can change where a push goes.
func redirectsPushes(key string) bool {
	key = strings.ToLower(key)
	section, _, _ := strings.Cut(key, ".")
	return program.InList("remote url include includeif", section) || section == "branch" && strings.HasSuffix(key, "remote")
}

// changesRemotes reports whether the subcommand called name can change where a later push goes.
func (g *command) changesRemotes(name string) bool {
	return !g.report.ReadOnly && (name == "remote" ||
		name == "config" && slices.ContainsFunc(g.args, func(arg word) bool { return redirectsPushes(string(arg)) }))
}

// remoteURLs returns the URLs that the repository's own configuration gives a remote, or
// all of its remotes if remote is empty. It returns none if they cannot all be read.
func (g *command) remoteURLs(remote word) (urls []word) {
	config := g.peekConfig()
	section, wanted := "", false
	for line := range strings.Lines(config) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
			section = line
			wanted = section == `[remote "`+string(remote)+`"]` || remote == "" && strings.HasPrefix(section, "[remote ")
		}
		key, value, _ := strings.Cut(line, "=")
		if strings.HasPrefix(section, "[url") || strings.HasPrefix(section, "[include") {
			return nil
		} else if wanted && program.InList("url pushurl", strings.ToLower(strings.TrimSpace(key))) {
			urls = append(urls, word(strings.TrimSpace(value)))
		}
	}
	if len(config) >= peekLimit && (wanted || remote == "") {
		return nil
	}
	return urls
}

// peekConfig returns the start of the configuration of the repository that holds the command's directory.
func (g *command) peekConfig() string {
	if g.overridesGitDir() || !g.call.CanLookUp(g.dir) {
		return ""
	}
	files := g.call.Sandbox.Files
	for dir := string(g.dir); dir != "/" && !files.Missing(dir); dir = path.Dir(dir) {
		if !files.Missing(dir + "/.git") {
			config, _ := files.Peek(dir + "/.git/config")
			return config
		}
	}
	return ""
}

// transportIsGated reports whether g, a remote helper or the send-pack that one starts, talks to the gate.
func (g *command) transportIsGated() bool {
	p := program.Flags{}.Parse(g.args)
	// A helper is given the remote's name before the URL, and send-pack only the URL.
	return g.isGateURL(cmp.Or(operand(p, 1), operand(p, 0)))
}
