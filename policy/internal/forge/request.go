package forge

import (
	"net/url"
	"path"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// A Request is one call of a forge's API, from a command line or from the wire.
type Request struct {
	Method word
	// URL is a full URL or only a route, with any query, still escaped.
	URL word
	// Body is JSON or a form, and already decompressed.
	Body word
	// Gated is set if the request goes through the gateway's API gate.
	Gated bool
}

// Facts returns what the request does; the last fact is a [fact.ForgeRequest].
// understood is false if an unknown route or an unparsable GraphQL document
// could merge or move a branch. The caller should then deny the request.
func (q Request) Facts(sandbox *program.Sandbox) (facts []fact.Fact, understood bool) {
	route, query := normalizeRoute(q.URL)
	method := word(strings.ToUpper(string(q.Method)))
	e := effects{sandbox: sandbox, method: method, gated: q.Gated, body: readBody(q.Body), query: readForm(query)}
	f := fact.ForgeRequest{Method: method.String(), Route: word(route).String(), Writes: !program.InList("GET HEAD OPTIONS", method)}
	switch {
	case strings.EqualFold(route, "graphql"):
		f.Mutations = e.graphQL(f.Writes)
		f.Writes = e.undetermined || len(f.Mutations) > 0
	case f.Writes:
		e.rest(strings.Split(route, "/"))
	}
	return append(e.facts, f), !e.undetermined
}

// effects gathers the facts of one request.
type effects struct {
	sandbox      *program.Sandbox
	method       word
	body, query  fields
	facts        []fact.Fact
	gated        bool
	undetermined bool
}

// merge reports a merge that the gateway's merge check never decides, such as auto-merge or one on GitLab.
func (e *effects) merge() { e.facts = append(e.facts, fact.ForgeMerge{}) }

// mergeNow reports a merge that the merge check decides, if the request goes through the gate.
func (e *effects) mergeNow() { e.facts = append(e.facts, fact.ForgeMerge{Gated: e.gated}) }

// move reports that each branch moves. With no argument, it reports an unknown branch.
func (e *effects) move(branches ...word) {
	if len(branches) == 0 {
		branches = []word{""}
	}
	e.moveEach(branches)
}

func (e *effects) moveEach(branches []word) {
	for _, branch := range branches {
		e.facts = append(e.facts, moveRef(e.sandbox, branch))
	}
}

// moveField reports a move of the branch in the named field, or of the default branch if the field
// is missing. fromQuery is for GitLab, the only forge known to accept the field in the query alone.
func (e *effects) moveField(name string, fromQuery bool) {
	if !fromQuery || len(e.query.values(name)) == 0 || len(e.body.values(name)) > 0 {
		e.move(e.body.values(name)...)
	}
	e.moveEach(e.query.values(name))
}

func moveRef(sandbox *program.Sandbox, branch word) fact.Fact {
	if branch == "" || branch == "HEAD" {
		return fact.ForgeMoveRef{Protected: true}
	}
	name := strings.TrimPrefix(strings.TrimPrefix(branch.String(), "refs/"), "heads/")
	if branch.HasPrefix("refs/") && !branch.HasPrefix("refs/heads/") && !strings.HasPrefix(name, "…") {
		return fact.ForgeMoveRef{Ref: branch.String()}
	}
	f := fact.ForgeMoveRef{Ref: "refs/heads/" + name, Protected: sandbox.Protects(name)}
	// gh fills in {branch} and :branch with the branch that is checked out.
	parts := strings.Split(strings.NewReplacer("{branch}", "…", ":branch", "…").Replace(name), "…")
	if len(parts) > 1 {
		f.Protected = sandbox.MayProtect(parts[0], parts[len(parts)-1])
	}
	return f
}

// splitAddress returns the host, in lower case, and all that follows it.
func splitAddress(address string) (host, rest string) {
	if scheme, after, ok := strings.Cut(address, "://"); ok && !strings.ContainsAny(scheme, "/?#") {
		address = after
	}
	if i := strings.IndexAny(address, "/?#"); i >= 0 {
		address, rest = address[:i], address[i:]
	}
	host = address[strings.LastIndexByte(address, '@')+1:]
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		host = host[:i]
	}
	return strings.TrimSuffix(strings.ToLower(host), "."), rest
}

// normalizeRoute drops the host, the API's prefix, escapes and dot segments.
func normalizeRoute(address word) (route, query string) {
	route, _, _ = strings.Cut(string(address), "#")
	route, query, _ = strings.Cut(route, "?")
	if scheme, _, ok := strings.Cut(route, "://"); ok && !strings.Contains(scheme, "/") {
		_, route = splitAddress(route)
	}
	parts := strings.Split(route, "/")
	for i, part := range parts {
		if plain, err := url.PathUnescape(part); err == nil {
			parts[i] = plain
		}
		if i > 0 && strings.EqualFold(parts[i-1], "projects") { // GitLab's group%2Fname is one part
			parts[i] = strings.ReplaceAll(parts[i], "/", "%2F")
		}
	}
	parts = strings.Split(path.Clean("/" + strings.Join(parts, "/"))[1:], "/")
	// Drop the prefix of a forge that is served below a path, which may itself be unknown.
	for i, part := range parts {
		if !program.InList("repos repositories projects graphql", strings.ToLower(part)) {
			continue
		}
		if i == 0 || !word(parts[0]).Known() && i == 1 || program.InList("api v1 v3 v4", strings.ToLower(parts[i-1])) {
			parts = parts[i:]
			break
		}
	}
	return strings.Join(parts, "/"), query
}
