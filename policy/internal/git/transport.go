package git

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// A push shows its refs in git's argv, and where it goes in the argv of the
// transport that git starts:
//
//	path   sh -c, git-receive-pack PATH, then git unpack-objects inside PATH
//	ssh    ssh HOST "git-receive-pack 'PATH'"
//	http   git remote-http NAME URL, git-remote-http, git send-pack --stateless-rpc
//
// Each of these processes is checked as its ancestor's push, to the destination in its own argv.

const pushCommands = "push send-pack http-push"

// deferToTransport reports whether the check of a push from a scratch repository can
// wait until git starts the transport, whose arguments reveal the real destination.
func (g *command) deferToTransport(repository word) bool {
	isName := !isPath(repository) && !repository.Has(":")
	return g.call.Sandbox.SpawnCheck && (isName || g.call.FromKernel() && isPath(repository) && g.isScratch(localPath(repository))) && g.inScratch()
}

func localPath(repository word) word { return word(strings.TrimPrefix(string(repository), "file://")) }

// transport reports the push, if any, that a transport process carries. It
// returns false if the process is not a transport.
func (g *command) transport(name string) bool {
	switch {
	case name == "receive-pack":
		if p := (program.Flags{}).Parse(g.args); !p.Has("--advertise-refs --http-backend-info-refs") {
			g.addAncestorPush(g.isScratch(operand(p, 0)), false)
		}
	case name == "unpack-objects" || name == "index-pack":
		// This process runs in the destination with symlinks resolved, unlike receive-pack's argument.
		if g.call.Env["GIT_QUARANTINE_PATH"] != "" && !g.isScratch(".") {
			g.addAncestorPush(false, false)
		}
	case strings.HasPrefix(name, "remote-"): // these fetch too
		if parent := pushingAncestor(g.call); program.InList(pushCommands, parent.name) {
			g.report.Add(parent.pushes(false, name == "remote-http" && g.transportIsGated())...)
		}
	case (name == "send-pack" || name == "http-push") && strings.HasPrefix(caller(g.call).gitName(), "remote-"):
		g.addAncestorPush(false, g.transportIsGated())
	default:
		return false
	}
	return true
}

// addAncestorPush reports the push for which the transport process g was started.
func (g *command) addAncestorPush(toScratch, gated bool) {
	parent := pushingAncestor(g.call)
	if parent.gitName() == "http-backend" { // a server: the push was judged at its client
		return
	}
	from := g.dir
	if parent.command != nil && parent.gitDir != "" {
		from = program.Resolve(parent.call.Dir, parent.gitDir)
	}
	g.report.Add(parent.pushes(toScratch && g.isScratch(from), gated)...)
}

// readSSH reports a push if a starting ssh process is git's transport for one.
func readSSH(c *program.Call, r *program.Report) {
	if !c.FromKernel() {
		return
	}
	remote := c.Args[len(c.Args)-1]
	receives := remote.Has("git-receive-pack ") || remote.Has("git receive-pack ")
	// A setting can rename the remote program, but git always quotes the path that follows it.
	if !receives && !strings.HasSuffix(string(remote), "'") {
		return
	}
	if parent := pushingAncestor(c); receives || program.InList(pushCommands, parent.gitName()) {
		r.Add(parent.pushes(false, false)...)
	}
}

// pushingAncestor returns the process that started the transport c, skipping other transports.
func pushingAncestor(c *program.Call) ancestor {
	for _, call := range c.Ancestors() {
		if isLauncher(call) {
			continue
		}
		a := asGit(call)
		if name := a.gitName(); name != "receive-pack" && !strings.HasPrefix(name, "remote-") {
			return a
		}
	}
	return ancestor{}
}

// pushes returns the facts of a's push, or a bare push if its arguments name no refs.
func (a ancestor) pushes(scratch, gated bool) []fact.Fact {
	if program.InList(pushCommands, a.name) {
		a.push()
	}
	var facts []fact.Fact
	if a.command != nil {
		for _, f := range a.report.Facts {
			if push, ok := f.(fact.Push); ok {
				push.Scratch, push.Gated = scratch, gated
				f = push
			}
			facts = append(facts, f)
		}
	}
	if len(facts) == 0 {
		return []fact.Fact{fact.Push{Bare: true, Gated: gated, Ref: fact.Ref{Scratch: scratch}}}
	}
	return facts
}
