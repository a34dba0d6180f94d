package pulls

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

// facts are all that the merge check decides on.
type facts struct {
	// rules is nil if the forge has no merge block.
	rules *config.Merge
	pr    pullRequest
	// account is the gateway's own.
	account string
	// pushed is the commit that the sandbox last pushed to the branch, or empty.
	pushed                  string
	pushedAt, baseChangedAt time.Time
	checks                  []wire.PullCheck
	reviews                 []wire.PullReview
	files                   []string
	// filesBehind is set if the forge's list of files is not yet the head's, or not whole.
	filesBehind bool
}

// A verdict is the state of each gate, with the evidence for it.
type verdict struct {
	gates []wire.MergeGate
	// checks succeeded, approvers' approvals count, and protected are the protected paths that changed.
	checks, approvers, protected []string
}

// The names of the gates.
const (
	gateSettings  = "settings"
	gatePolicy    = "policy"
	gateState     = "state"
	gateHead      = "head"
	gateChecks    = "checks"
	gateReviews   = "reviews"
	gatePaths     = "protected_paths"
	gateConflicts = "conflicts"
	gateForge     = "forge"
)

const noMergeBlock = "this forge has no merge block in the gateway's configuration, so nothing merges: leave the pull request open and report its URL"

// check is the one merge check.
func check(f facts) (v verdict) {
	if f.rules == nil {
		v.add(gateSettings, wire.GateFailed, noMergeBlock)
		return v
	}
	v.checkState(f.pr)
	v.checkHead(f)
	v.checkChecks(f)
	v.checkReviews(f)
	v.checkPaths(f)
	v.checkConflicts(f.pr)
	v.checkForgeRules(f.pr)
	return v
}

func (v *verdict) add(name, state, detail string) {
	v.gates = append(v.gates, wire.MergeGate{Name: name, State: state, Detail: detail})
}

// missing returns the gates that have not passed.
func (v verdict) missing() []wire.MergeGate {
	return slices.DeleteFunc(slices.Clone(v.gates), func(g wire.MergeGate) bool { return g.State == wire.GatePassed })
}

func (v *verdict) checkState(pr pullRequest) {
	switch {
	case pr.State != stateOpen:
		v.add(gateState, wire.GateFailed, "the pull request is "+pr.State)
	case pr.Draft:
		v.add(gateState, wire.GateFailed, "the pull request is a draft: it must be marked as ready first")
	default:
		v.add(gateState, wire.GatePassed, "the pull request is open")
	}
}

func (v *verdict) checkHead(f facts) {
	switch {
	case f.pr.Fork:
		v.add(gateHead, wire.GateFailed, "the head is not a branch of this repository, and a pull request from a fork is left to a person")
	case f.pushed == "":
		v.add(gateHead, wire.GateFailed, fmt.Sprintf("this sandbox has not pushed the branch %q through the gateway, and it merges only its own work", f.pr.Branch))
	case f.pushed != f.pr.Head:
		v.add(gateHead, wire.GateFailed, fmt.Sprintf("the head is %.12s, but this sandbox last pushed %.12s: pull, look at what changed, and push a commit on top", f.pr.Head, f.pushed))
	default:
		v.add(gateHead, wire.GatePassed, fmt.Sprintf("%.12s is the commit that this sandbox last pushed", f.pushed))
	}
}

func (v *verdict) checkChecks(f facts) {
	state, problems := wire.GatePending, []string(nil)
	if len(f.rules.Checks) == 0 {
		state, problems = wire.GateFailed, []string{"no check is named in merge.checks"}
	}
	for _, name := range f.rules.Checks {
		found, before := false, len(problems)
		for _, c := range f.checks {
			if c.Name != name {
				continue
			}
			found = true
			if c.State == wire.GatePending {
				problems = append(problems, name+" has not finished")
			} else if c.State != wire.GatePassed {
				state, problems = wire.GateFailed, append(problems, fmt.Sprintf("%s ended as %.40q", name, c.Result))
			}
		}
		if !found {
			problems = append(problems, fmt.Sprintf("%s has not reported on %.12s", name, f.pr.Head))
		} else if len(problems) == before {
			v.checks = append(v.checks, name)
		}
	}
	if len(problems) > 0 {
		v.add(gateChecks, state, strings.Join(problems, "; "))
		return
	}
	v.add(gateChecks, wire.GatePassed, strings.Join(v.checks, ", ")+" succeeded")
}

func (v *verdict) checkReviews(f facts) {
	var objections, notes []string
	// Once changes have been pushed after an objection, only the reviewer's next look is missing.
	objected := wire.GatePending
	seen := map[string]bool{}
	// A reviewer's last verdict counts, and a comment after it changes nothing.
	for _, r := range slices.Backward(f.reviews) {
		name := strings.ToLower(r.Reviewer)
		if r.State == wire.ReviewCommented || seen[name] {
			continue
		}
		seen[name] = true
		listed := slices.ContainsFunc(f.rules.Reviewers, func(listed string) bool { return strings.ToLower(listed) == name })
		switch {
		case !listed && r.State == wire.ReviewApproved:
			notes = append(notes, r.Reviewer+" is not a listed reviewer")
		case !listed:
		case r.State == wire.ReviewDismissed:
			notes = append(notes, "the review by "+r.Reviewer+" was dismissed")
		case r.State != wire.ReviewApproved:
			objections = append(objections, r.Reviewer+" asks for changes")
			if r.Commit == f.pr.Head {
				objected = wire.GateFailed
			}
		case f.flawIn(r) != "":
			notes = append(notes, "the approval by "+r.Reviewer+" does not count, since "+f.flawIn(r))
		default:
			v.approvers = append(v.approvers, r.Reviewer)
		}
	}
	slices.Sort(v.approvers)
	count := fmt.Sprintf("%.12s has %d of the %d approvals needed", f.pr.Head, len(v.approvers), *f.rules.Approvals)
	switch {
	case len(objections) > 0:
		v.add(gateReviews, objected, strings.Join(objections, "; ")+": answer the review, and wait for that reviewer's approval")
	case len(v.approvers) < *f.rules.Approvals:
		count += " from " + strings.Join(f.rules.Reviewers, ", ")
		v.add(gateReviews, wire.GatePending, strings.Join(append([]string{count}, notes[:min(len(notes), 10)]...), "; "))
	case len(v.approvers) > 0:
		v.add(gateReviews, wire.GatePassed, "approved by "+strings.Join(v.approvers, ", "))
	default:
		v.add(gateReviews, wire.GatePassed, "no approval is needed")
	}
}

// flawIn says why an approval does not count, or returns "" if it does.
// Forges give times in whole seconds. Within the second of a push the commit's id
// settles the order, but nothing does within the second of a change of base.
func (f facts) flawIn(r wire.PullReview) string {
	switch {
	case f.pr.Author == "" || f.account == "":
		return "the forge does not name the author or the gateway's account"
	case strings.EqualFold(r.Reviewer, f.account):
		return "that is the gateway's own account"
	case strings.EqualFold(r.Reviewer, f.pr.Author):
		return "that is the pull request's author"
	case r.Commit != f.pr.Head:
		return fmt.Sprintf("it is of another commit, %.12s", r.Commit)
	case r.Time.IsZero() || r.Time.Before(f.pushedAt.Truncate(time.Second)):
		return "it is older than the last push"
	case !r.Time.After(f.baseChangedAt):
		return "the base was changed after it"
	}
	return ""
}

func (v *verdict) checkPaths(f facts) {
	if f.filesBehind {
		v.add(gatePaths, wire.GatePending, errFilesBehind.Error())
		return
	}
	for _, file := range f.files {
		// A runner may check the files out where letter case is ignored.
		if slices.ContainsFunc(f.rules.ProtectedPaths, func(glob string) bool {
			glob, file := strings.ToLower(glob), strings.ToLower(file)
			// A link or a submodule in place of a directory above the path changes it too.
			return doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file) || strings.HasPrefix(glob, file+"/")
		}) {
			v.protected = append(v.protected, file)
		}
	}
	slices.Sort(v.protected)
	if v.protected = slices.Compact(v.protected); len(v.protected) == 0 {
		v.add(gatePaths, wire.GatePassed, "no protected path changed")
		return
	}
	v.add(gatePaths, wire.GateAsk, "it changes "+somePaths(v.protected)+": an operator must approve that, and is asked by a merge once the other gates have passed")
}

func somePaths(paths []string) string {
	const shown = 20
	list := strings.Trim(fmt.Sprintf("%.200q", paths[:min(len(paths), shown)]), "[]")
	if len(paths) > shown {
		list += fmt.Sprintf(" and %d more", len(paths)-shown)
	}
	return list
}

func (v *verdict) checkConflicts(pr pullRequest) {
	const remedy = "merge the base into the branch and push"
	switch {
	case pr.State != stateOpen || pr.Draft: // Forges do not say for these.
	case pr.Mergeable == wire.GatePassed:
		v.add(gateConflicts, wire.GatePassed, "it has no conflict with the base")
	case pr.Mergeable == wire.GateFailed:
		v.add(gateConflicts, wire.GateFailed, "it conflicts with the base: "+remedy)
	default:
		v.add(gateConflicts, wire.GatePending, "the forge is still looking for conflicts with the base, or has found one: if this lasts, "+remedy)
	}
}

// checkForgeRules keeps a token with an administrator's rights from merging past the forge's own rules.
func (v *verdict) checkForgeRules(pr pullRequest) {
	switch {
	case pr.State != stateOpen:
	case pr.Behind:
		v.add(gateForge, wire.GateFailed, "the forge requires the branch to be up to date: merge the base into it and push")
	case pr.Blocked:
		v.add(gateForge, wire.GatePending, "the forge's own rules for "+pr.Base+" are not met yet, and the gateway never bypasses them")
	}
}
