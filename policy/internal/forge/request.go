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
	// URL is an address in full or a route, with any query, still escaped.
	URL word
	// Body is JSON or a form, and already decompressed.
	Body word
}

// Facts returns what the request does; the last fact is a [fact.ForgeRequest].
// It is not understood if it could merge or move a branch by a route or a
// GraphQL document that cannot be read. The caller should then deny it.
func (q Request) Facts(site *program.Site) (facts []fact.Fact, understood bool) {
	route, query := normalRoute(q.URL)
	method := word(strings.ToUpper(string(q.Method)))
	e := effects{site: site, method: method, body: readBody(q.Body), query: readForm(query)}
	f := fact.ForgeRequest{Method: method.String(), Route: word(route).String(), Writes: !program.Listed("GET HEAD OPTIONS", method)}
	switch {
	case strings.EqualFold(route, "graphql"):
		f.Mutations = e.graphQL(f.Writes)
		f.Writes = e.unread || len(f.Mutations) > 0
	case f.Writes:
		e.rest(strings.Split(route, "/"))
	}
	return append(e.facts, f), !e.unread
}

// effects gathers the facts of one request.
type effects struct {
	site        *program.Site
	method      word
	body, query fields
	facts       []fact.Fact
	unread      bool
}

func (e *effects) merge() { e.facts = append(e.facts, fact.ForgeMerge{}) }

// move states that each branch moves. With none, the branch cannot be told.
func (e *effects) move(branches ...word) {
	if len(branches) == 0 {
		branches = []word{""}
	}
	e.moveEach(branches)
}

func (e *effects) moveEach(branches []word) {
	for _, branch := range branches {
		e.facts = append(e.facts, moveRef(e.site, branch))
	}
}

// moveField moves the branch that a field names, or else the default branch.
// Only GitLab is known to take a field from the query alone.
func (e *effects) moveField(name string, fromQuery bool) {
	if !fromQuery || len(e.query.values(name)) == 0 || len(e.body.values(name)) > 0 {
		e.move(e.body.values(name)...)
	}
	e.moveEach(e.query.values(name))
}

func moveRef(site *program.Site, branch word) fact.Fact {
	if branch == "" || branch == "HEAD" {
		return fact.ForgeMoveRef{Protected: true}
	}
	name := strings.TrimPrefix(strings.TrimPrefix(branch.String(), "refs/"), "heads/")
	if branch.HasPrefix("refs/") && !branch.HasPrefix("refs/heads/") && !strings.HasPrefix(name, "…") {
		return fact.ForgeMoveRef{Ref: branch.String()}
	}
	f := fact.ForgeMoveRef{Ref: "refs/heads/" + name, Protected: site.Protects(name)}
	// gh fills in {branch} and :branch with the branch that is checked out.
	parts := strings.Split(strings.NewReplacer("{branch}", "…", ":branch", "…").Replace(name), "…")
	if len(parts) > 1 {
		f.Protected = site.MayProtect(parts[0], parts[len(parts)-1])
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

// normalRoute drops the host, the API's prefix, escapes and dot segments.
func normalRoute(address word) (route, query string) {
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
	// A forge may be served below a path of its own, or one that is not known.
	for i, part := range parts {
		if !program.Listed("repos repositories projects graphql", strings.ToLower(part)) {
			continue
		}
		if i == 0 || !word(parts[0]).Known() && i == 1 || program.Listed("api v1 v3 v4", strings.ToLower(parts[i-1])) {
			parts = parts[i:]
			break
		}
	}
	return strings.Join(parts, "/"), query
}
