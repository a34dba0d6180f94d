package git

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

const allBranches, allTags = "refs/heads/*", "refs/tags/*"

func (g *command) push() {
	p := program.Flags{
		Value: "-o --push-option --repo --receive-pack --exec --recurse-submodules --remote",
		Bool: "--all --branches --mirror --tags --follow-tags --delete --prune --force --force-with-lease --stdin " +
			"--no-all --no-branches --no-mirror --no-tags --no-follow-tags --no-delete --no-prune --no-force",
		Abbreviated: true,
	}.Parse(g.args)
	if wantsHelp(p) {
		return
	}
	repository, refspecs := cmp.Or(operand(p, 0), p.ValueOr("--repo", "")), operandsAfter(p, 1)
	if repository.Has(program.UnknownArgs) || hasUnknownOption(p) {
		g.report.AddUnknown(g.call)
	}
	if p.Has("--stdin") {
		refspecs = append(slices.Clone(refspecs), splitWords(g.call.Stdin)...)
	}
	base := g.pushTo(repository)
	base.Scratch = base.Scratch || g.deferToTransport(repository) && !p.Has("--receive-pack --exec")
	base.Gated = g.isPush && !p.Has("--receive-pack --exec") && g.isGated(repository)
	base.Force = enabled(p, "-f --force", "--no-force") || p.Has("--force-with-lease")
	base.Delete = enabled(p, "-d -D --delete", "--no-delete")
	prune := enabled(p, "--prune", "--no-prune")
	for _, refspec := range g.pushRefspecs(p, cmp.Or(repository, "origin"), refspecs) {
		push := g.destination(base, refspec)
		push.Delete = push.Delete || prune && refspec.Has("*")
		g.report.Add(push)
	}
	if slices.ContainsFunc(append(p.Values("-o --push-option"), g.settings["push.pushoption"]...), AsksToMerge) {
		g.report.Add(fact.ForgeMerge{})
	}
}

// AsksToMerge reports whether a push option makes GitLab or Gerrit merge.
func AsksToMerge[S ~string](option S) bool {
	name, _, _ := word(option).Cut("=")
	return program.InList("merge_request.merge_when_pipeline_succeeds merge_request.auto_merge "+
		"mr.merge_when_pipeline_succeeds mr.auto_merge submit", name)
}

// pushTo returns a push to repository with no ref filled in. Only a path can
// count as scratch, because a remote's name could stand for any URL.
func (g *command) pushTo(repository word) fact.Push {
	local := localPath(repository)
	scratch := isPath(local) && g.isScratch(local) && g.inScratch() &&
		!slices.ContainsFunc(g.settings.keys(), func(key string) bool { return strings.HasPrefix(key, "url.") })
	return fact.Push{Repository: repository.String(), Ref: fact.Ref{Scratch: scratch}}
}

// pushRefspecs returns all that is pushed, with options and settings written as refspecs.
func (g *command) pushRefspecs(p program.Parsed, remote word, given []word) []word {
	var refspecs []word
	for i := 0; i < len(given); i++ {
		if given[i] == "tag" && i+1 < len(given) {
			i++
			refspecs = append(refspecs, "refs/tags/"+given[i])
		} else {
			refspecs = append(refspecs, g.mapRefspec(remote, given[i]))
		}
	}
	tags := enabled(p, "--tags", "--no-tags")
	configured := g.settings[keyOf("remote", remote, "push")]
	switch mode, _ := g.settings.last("push.default"); {
	case enabled(p, "--mirror", "--no-mirror") || g.settings.on(keyOf("remote", remote, "mirror")):
		refspecs, tags = append(refspecs, allBranches), true
	case enabled(p, "--all --branches", "--no-all --no-branches"):
		refspecs = append(refspecs, allBranches)
	case len(refspecs) > 0 || tags:
	case mode == "matching" && len(configured) == 0:
		refspecs = []word{allBranches}
	default: // the configuration files may add to what the call sets
		refspecs = append([]word{"HEAD"}, configured...)
	}
	if tags || enabled(p, "--follow-tags", "--no-follow-tags") || g.settings.on("push.followtags") && !p.Has("--no-follow-tags") {
		refspecs = append(refspecs, allTags)
	}
	return refspecs
}

// mapRefspec adds the configured destination to a refspec that has none.
func (g *command) mapRefspec(remote, refspec word) word {
	if refspec.Has(":") || len(g.settings) == 0 {
		return refspec
	}
	source := fullRef(trimForce(refspec))
	rules := g.settings[keyOf("remote", remote, "push")]
	if len(rules) > maxRuns {
		return program.Unknown
	}
	for _, rule := range rules {
		from, to, found := trimForce(rule).Cut(":")
		prefix, suffix, wild := from.Cut("*")
		middle, begins := strings.CutPrefix(string(source), string(prefix))
		middle, ends := strings.CutSuffix(middle, string(suffix))
		switch {
		case !rule.Known():
			return program.Unknown
		case found && !wild && fullRef(from) == source:
			return refspec + ":" + to
		case found && wild && begins && ends:
			return refspec + ":" + word(strings.Replace(string(to), "*", middle, 1))
		}
	}
	branch, isBranch := strings.CutPrefix(string(source), "refs/heads/")
	if mode, _ := g.settings.last("push.default"); isBranch && program.InList("upstream tracking", mode) {
		upstream, _ := g.settings.last(keyOf("branch", word(branch), "merge"))
		return refspec + ":" + upstream
	}
	return refspec
}

func trimForce(refspec word) word { return word(strings.TrimPrefix(string(refspec), "+")) }

// destination completes push with the remote ref that refspec updates.
func (g *command) destination(push fact.Push, refspec word) fact.Push {
	push.Force, refspec = push.Force || refspec.HasPrefix("+"), trimForce(refspec)
	source, destination := refspec, refspec
	colon := strings.LastIndexByte(string(refspec), ':')
	if colon >= 0 {
		source, destination = refspec[:colon], refspec[colon+1:]
	}
	switch {
	case refspec == ":": // every branch that both sides have
		destination = allBranches
	case destination == "HEAD" || destination == "@" || destination == "" || destination.Has("@{"):
		push.Bare = true
		return push
	case source == "":
		push.Delete = true
	case fullRef(source).HasPrefix("refs/tags/") && !destination.HasPrefix("refs/"):
		push.Tag = true
	}
	if !refspec.Known() && (colon < 0 || refspec.Has(program.UnknownArgs)) { // it may hold a colon of its own
		g.report.AddUnknown(g.call)
	}
	if _, options, _ := destination.Cut("%"); destination.HasPrefix("refs/for/") &&
		slices.Contains(strings.Split(string(options), ","), "submit") {
		g.report.Add(fact.ForgeMerge{})
	}
	scratch := push.Scratch
	push.Ref = g.checkedRef(destination)
	push.Scratch = scratch
	prefix, _, wild := destination.Cut("*")
	push.Tag = push.Tag || strings.HasPrefix(push.Name, "refs/tags/") || wild && strings.HasPrefix("refs/tags/", string(prefix))
	return push
}

// remoteHelper reports the push commands that a script feeds to a remote helper.
// Unknown input is ignored, because git starts the same helpers to fetch.
func (g *command) remoteHelper() {
	for line := range strings.Lines(string(g.call.Stdin)) {
		if refspec, ok := strings.CutPrefix(strings.TrimSpace(line), "push "); ok {
			g.report.Add(g.destination(fact.Push{}, word(refspec)))
		}
	}
}

// receivePack reports a push when a script feeds git receive-pack directly.
func (g *command) receivePack() {
	if p := (program.Flags{}).Parse(g.args); g.call.Stdin != "" && !g.underGit() && !p.Has("--advertise-refs --http-backend-info-refs") {
		g.report.Add(g.destination(g.pushTo(program.Resolve(g.dir, operand(p, 0))), "HEAD"))
	}
}
