package forge

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// A route is a REST route below a repository that merges or moves a branch.
type route struct {
	// In a pattern, * is one part, and a final ** is the rest.
	methods, pattern string
	// apply adds the route's facts. rest is what ** matched.
	apply func(e *effects, rest word)
}

func merges(e *effects, _ word)      { e.merge() }
func movesAny(e *effects, _ word)    { e.move() }
func movesNamed(e *effects, at word) { e.move(at) }

func movesField(name string, fromQuery bool) func(*effects, word) {
	return func(e *effects, _ word) { e.moveField(name, fromQuery) }
}

// repositoryRoutes are GitHub's and Gitea's.
func repositoryRoutes() []route {
	return []route{
		{"PUT POST PATCH", "pulls/*/merge", mergesPull},
		{"PUT POST PATCH", "pulls/*/merge-async", merges},
		{"PUT POST", "pulls/*/update-branch", movesAny},
		{"POST", "pulls/*/update", movesAny},
		{"POST PUT", "merges", movesField("base", false)},
		{"POST", "merge-upstream", movesField("branch", false)},
		{"POST", "git/refs", movesField("ref", false)},
		{"PATCH POST PUT DELETE", "git/refs/**", func(e *effects, ref word) { e.move("refs/" + ref) }},
		{"PUT POST DELETE", "contents/**", commitsFile},
		{"POST", "contents", commitsFile},
		{"POST", "diffpatch", commitsFile},
		{"POST", "branches", movesField("new_branch_name", false)},
		{"POST PUT PATCH DELETE", "branches/**", changesBranch},
		{"POST", "deployments", deploys},
		{"PUT PATCH", "import", movesAny},
		{"POST", "code-scanning/alerts/*/autofix/commits", movesField("target_ref", false)},
	}
}

// projectRoutes are GitLab's.
func projectRoutes() []route {
	return []route{
		{"PUT POST", "merge_requests/*/merge", merges},
		{"POST", "merge_trains/merge_requests/*", merges},
		{"PUT", "merge_requests/*/rebase", movesAny},
		{"POST", "repository/branches", movesField("branch", true)},
		{"DELETE", "repository/branches/**", movesNamed},
		{"POST", "repository/commits", movesField("branch", true)},
		{"POST", "repository/commits/*/cherry_pick", movesField("branch", true)},
		{"POST", "repository/commits/*/revert", movesField("branch", true)},
		{"POST PUT DELETE", "repository/files/**", movesField("branch", true)},
		{"PUT", "repository/submodules/**", movesField("branch", true)},
	}
}

// mergesPull reports a merge, which one of Gitea's fields turns into auto-merge.
func mergesPull(e *effects, _ word) {
	if slices.Contains(e.body.values("merge_when_checks_succeed"), "true") {
		e.merge()
	} else {
		e.mergeNow()
	}
}

// commitsFile reports a commit to branch, and to new_branch, which only Gitea uses.
func commitsFile(e *effects, _ word) {
	e.moveField("branch", false)
	e.moveEach(e.body.values("new_branch"))
}

func changesBranch(e *effects, rest word) {
	if branch, ok := strings.CutSuffix(string(rest), "/rename"); ok {
		e.move(word(branch))
		e.moveField("new_name", false)
	} else if !rest.Has("/protection") {
		e.move(rest)
		e.moveEach(e.body.values("name"))
	}
}

// deploys reports a move of the deployed ref, into which GitHub merges unless auto_merge is false.
func deploys(e *effects, _ word) {
	if !slices.Equal(e.body.values("auto_merge"), []word{"false"}) {
		e.moveField("ref", false)
	}
}

// rest adds the facts of a REST write to the route with these segments.
func (e *effects) rest(parts []string) {
	isUnknown := func(i int) bool { return i < len(parts) && !word(parts[i]).Known() }
	below := func(routes []route, start int) bool {
		return start <= len(parts) && e.match(routes, parts[start:])
	}
	switch first := strings.ToLower(parts[0]); {
	case first == "repos":
		// An unknown part may be both the owner and the name.
		whole := isUnknown(1) && (!isUnknown(2) || len(parts) == 3)
		if !whole || !below(repositoryRoutes(), 2) && !isUnknown(3) {
			below(repositoryRoutes(), 3)
		}
	case first == "repositories":
		below(repositoryRoutes(), 2)
	case first == "projects":
		// The project's path may have been written with its slashes.
		start := slices.IndexFunc(parts, func(part string) bool { return program.InList("merge_requests merge_trains repository", part) })
		below(projectRoutes(), max(start, 2))
	case isUnknown(0):
		e.undetermined = len(parts) == 1
		_ = below(repositoryRoutes(), 1) || below(projectRoutes(), 1)
	}
}

// match applies the first route that parts certainly match, and reports whether there is
// one. If an unknown part only might match a route, it marks the request as undetermined.
func (e *effects) match(routes []route, parts []string) bool {
	for _, r := range routes {
		if e.method.Known() && !program.InList(r.methods, e.method) {
			continue
		}
		if rest, sure, ok := matchPattern(strings.Split(r.pattern, "/"), parts); ok && sure {
			r.apply(e, rest)
			return true
		} else if ok {
			e.undetermined = true
		}
	}
	return false
}

func matchPattern(pattern, parts []string) (rest word, sure, ok bool) {
	sure = true
	for i, want := range pattern {
		if i == len(parts) {
			return "", false, false
		}
		switch part := word(strings.ToLower(parts[i])); {
		case want == "**":
			return word(strings.Join(parts[i:], "/")), sure, true
		case want == "*", strings.TrimSuffix(string(part), ".json") == want:
		case !part.Known() && part.MayEqual(want):
			if sure = false; i == len(parts)-1 {
				return "", false, true // it may hold the remaining parts too
			}
		default:
			return "", false, false
		}
	}
	return "", sure, len(parts) == len(pattern)
}
