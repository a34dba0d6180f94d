package forge

import (
	"encoding/json"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// A request is one call of a forge's API, whichever program makes it.
type request struct {
	method, route word
	fields        map[word]word
}

// setBody takes the string fields of a JSON body. Any other body hides them.
func (q request) setBody(body word) {
	var fields map[word]json.RawMessage
	if json.Unmarshal([]byte(body), &fields) != nil {
		q.fields["query"] = program.Unknown
	}
	for name, raw := range fields {
		var value word
		if json.Unmarshal(raw, &value) == nil {
			q.fields[name] = value
		}
	}
}

// state adds the request's facts to r, and reports whether it may write.
func (q request) state(c *program.Call, r *program.Report) bool {
	route, method := normalRoute(q.route), word(strings.ToUpper(string(q.method)))
	f := fact.ForgeRequest{Method: method.String(), Route: route.String(), Writes: method != "GET" && method != "HEAD"}
	switch {
	case route == "graphql":
		var ok bool
		if f.Mutations, ok = mutations(q.fields["query"]); !ok {
			r.AddUnknown(c)
		}
		f.Writes = !ok || len(f.Mutations) > 0
		for _, name := range f.Mutations {
			if program.Listed("mergePullRequest enablePullRequestAutoMerge enqueuePullRequest mergeRequestAccept", name) {
				r.Add(fact.ForgeMerge{})
			} else if program.Listed("mergeBranch createCommitOnBranch updateRef updateRefs deleteRef", name) {
				r.Add(moveRef(c.Site, ""))
			}
		}
	case f.Writes:
		q.stateWrite(c, r, strings.Split(string(route), "/"))
	}
	r.Add(f)
	return f.Writes
}

func (q request) stateWrite(c *program.Call, r *program.Report, parts []string) {
	n := len(parts)
	if n > 2 && program.Listed("pulls merge_requests", parts[n-3]) && program.Listed("merge merge-async", parts[n-1]) {
		r.Add(fact.ForgeMerge{})
		return
	}
	if n == 1 && !word(parts[0]).Known() {
		r.AddUnknown(c)
	}
	// An unknown owner/name is one part, and a known one two.
	start := 3
	if n > 2 && !word(parts[1]).Known() && program.Listed("merges merge-upstream contents git", parts[2]) {
		start = 2
	}
	if n <= start || parts[0] != "repos" {
		return
	}
	rest := strings.Join(parts[start:], "/")
	if branch, ok := strings.CutPrefix(rest, "git/refs/heads/"); ok {
		r.Add(moveRef(c.Site, word(branch)))
	} else if rest == "merges" {
		r.Add(moveRef(c.Site, q.fields["base"]))
	} else if program.Listed("merge-upstream contents", parts[start]) {
		r.Add(moveRef(c.Site, q.fields["branch"]))
	}
}

func moveRef(site *program.Site, branch word) fact.Fact {
	if branch == "" || !branch.Known() {
		return fact.ForgeMoveRef{Protected: true}
	}
	name := strings.TrimPrefix(string(branch), "refs/heads/")
	return fact.ForgeMoveRef{Ref: "refs/heads/" + name, Protected: site.Protects(name)}
}

// normalRoute drops the host, the API's prefix, the query and any escapes.
func normalRoute(address word) word {
	route := string(address)
	if i := strings.IndexAny(route, "?#"); i >= 0 {
		route = route[:i]
	}
	if _, rest, ok := strings.Cut(route, "://"); ok {
		_, route, _ = strings.Cut(rest, "/")
	} else if i := strings.Index(route, "/repos/"); i >= 0 {
		route = route[i:]
	}
	if plain, err := url.PathUnescape(route); err == nil {
		route = plain
	}
	route = path.Clean("/" + route)
	for _, prefix := range []string{"/api/v3/", "/api/v4/", "/api/v1/", "/api/", "/"} {
		if rest, ok := strings.CutPrefix(route, prefix); ok {
			return word(rest)
		}
	}
	return word(route)
}

// mutations returns the mutations in a GraphQL document, and whether it could be read.
func mutations(query word) (names []string, ok bool) {
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: string(query)}, 10_000)
	if err != nil {
		return nil, false
	}
	var sets []ast.SelectionSet
	for _, operation := range document.Operations {
		if operation.Operation == ast.Mutation {
			sets = append(sets, operation.SelectionSet)
		}
	}
	for _, fragment := range document.Fragments {
		if fragment.TypeCondition == "Mutation" {
			sets = append(sets, fragment.SelectionSet)
		}
	}
	for i := 0; i < len(sets); i++ { // the list can grow
		for _, selection := range sets[i] {
			switch selection := selection.(type) {
			case *ast.Field:
				names = append(names, selection.Name)
			case *ast.InlineFragment:
				sets = append(sets, selection.SelectionSet)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), true
}
