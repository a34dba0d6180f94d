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
// Each of these is judged as the push above it, to the destination that it shows.

const pushers = "push send-pack http-push"

// leftToTransport reports whether a push from a scratch repository to a remote's
// name can wait until its destination shows.
func (g *command) leftToTransport(repository word) bool {
	isName := !isPath(repository) && !repository.Has(":")
	return g.call.Site.SpawnCheck && (isName || g.call.Real() && isPath(repository) && g.isScratch(localPath(repository))) && g.inScratch()
}

func localPath(repository word) word { return word(strings.TrimPrefix(string(repository), "file://")) }

// transport reads a real process that may carry a push, and reports whether
// that is all there is to say of it.
func (g *command) transport(name string) bool {
	switch {
	case name == "receive-pack":
		if p := (program.Flags{}).Parse(g.args); !p.Has("--advertise-refs --http-backend-info-refs") {
			g.carry(g.isScratch(operand(p, 0)))
		}
	case name == "unpack-objects" || name == "index-pack":
		// Its directory is the destination with links resolved, which receive-pack's argv is not.
		if g.call.Env["GIT_QUARANTINE_PATH"] != "" && !g.isScratch(".") {
			g.carry(false)
		}
	case strings.HasPrefix(name, "remote-"): // these fetch too
		if above := pusher(g.call); program.Listed(pushers, above.name) {
			g.report.Add(above.pushes(false)...)
		}
	case (name == "send-pack" || name == "http-push") && strings.HasPrefix(starter(g.call).gitName(), "remote-"):
		g.carry(false)
	default:
		return false
	}
	return true
}

// carry states the push that g is a part of.
func (g *command) carry(toScratch bool) {
	above := pusher(g.call)
	if above.gitName() == "http-backend" { // a server: the push was judged at its client
		return
	}
	from := g.dir
	if above.command != nil && above.gitDir != "" {
		from = program.Resolve(above.call.Dir, above.gitDir)
	}
	g.report.Add(above.pushes(toScratch && g.isScratch(from))...)
}

// readSSH reads a real ssh that carries a push.
func readSSH(c *program.Call, r *program.Report) {
	if !c.Real() {
		return
	}
	remote := c.Args[len(c.Args)-1]
	receives := remote.Has("git-receive-pack ") || remote.Has("git receive-pack ")
	// Settings can rename the far program, but git always quotes the path.
	if !receives && !strings.HasSuffix(string(remote), "'") {
		return
	}
	if above := pusher(c); receives || program.Listed(pushers, above.gitName()) {
		r.Add(above.pushes(false)...)
	}
}

// pusher returns the process that a transport works for.
func pusher(c *program.Call) ancestor {
	for _, call := range c.Ancestors() {
		if isGlue(call) {
			continue
		}
		a := asGit(call)
		if name := a.gitName(); name != "receive-pack" && !strings.HasPrefix(name, "remote-") {
			return a
		}
	}
	return ancestor{}
}

// pushes returns what a pushes. If its argv does not say, that is a bare push.
func (a ancestor) pushes(scratch bool) []fact.Fact {
	if program.Listed(pushers, a.name) {
		a.push()
	}
	var facts []fact.Fact
	if a.command != nil {
		for _, f := range a.report.Facts {
			if push, ok := f.(fact.Push); ok {
				push.Scratch = scratch
				f = push
			}
			facts = append(facts, f)
		}
	}
	if len(facts) == 0 {
		return []fact.Fact{fact.Push{Bare: true, Ref: fact.Ref{Scratch: scratch}}}
	}
	return facts
}
