package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

const (
	standInToken = "ghp_standInTokenOfTheGateway"
	standInSSO   = "https://forge.example/orgs/acme/sso?authorization_request=A1"
)

// standInGraph is all that the stand-in knows. A query gets the parts that it
// selects, whatever its arguments, and null for the rest.
const standInGraph = `{
	"viewer": {"login": "robot"},
	"repository": {
		"id": "R_1", "name": "app", "owner": {"login": "acme"}, "viewerPermission": "WRITE", "hasIssuesEnabled": true,
		"defaultBranchRef": {"name": "main"}, "mergeCommitAllowed": true,
		"issueTypes": {"nodes": [{"id": "IT_1", "name": "Bug"}]},
		"labels": {"nodes": [{"id": "L_1", "name": "bug"}]},
		"pullRequests": {"totalCount": 1, "nodes": [PULL]}, "pullRequest": PULL, "issue": ISSUE, "issueOrPullRequest": ISSUE
	},
	"createPullRequest": {"pullRequest": {"id": "PR_3", "url": "https://forge.example/acme/app/pull/3"}},
	"createIssue": {"issue": {"id": "I_4", "url": "https://forge.example/acme/app/issues/4"}}
}`

const (
	standInPull = `{"id": "PR_1", "number": 1, "title": "Mend the parser", "state": "OPEN", "isDraft": true, "mergeStateStatus": "BLOCKED",
		"baseRefName": "main", "headRefName": "mend", "url": "https://forge.example/acme/app/pull/1"}`
	standInIssue = `{"__typename": "Issue", "id": "I_2", "number": 2, "title": "The parser is broken", "state": "OPEN"}`
)

// A standIn plays GitHub's API. It demands the token, and accepts any write.
type standIn struct {
	*httptest.Server
	graph map[string]any
	// storage is the other host, to which downloads are redirected.
	storage *httptest.Server

	mu     sync.Mutex
	writes []string // each mutation's name, or a REST write's method and path
}

func newStandIn(t testing.TB) *standIn {
	s := &standIn{storage: httptest.NewServer(http.HandlerFunc(serveStorage))}
	t.Cleanup(s.storage.Close)
	noError(t, json.Unmarshal([]byte(strings.NewReplacer("PULL", standInPull, "ISSUE", standInIssue).Replace(standInGraph)), &s.graph))
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *standIn) note(write string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = append(s.writes, write)
}

// written returns the writes that have arrived since it was last called.
func (s *standIn) written() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := strings.Join(s.writes, " ")
	s.writes = nil
	return writes
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	path := strings.TrimPrefix(r.URL.Path, "/api/v3")
	if r.Method != http.MethodGet && path != "/api/graphql" {
		s.note(r.Method + " " + path)
	}
	switch {
	case r.Header.Get("Authorization") != "token "+standInToken:
		w.WriteHeader(http.StatusUnauthorized)
	case path == "/api/graphql":
		s.graphQL(w, r.Body)
	case path == "/repos/acme/app/releases/latest":
		w.Header().Set("X-GitHub-SSO", "required; url="+standInSSO)
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"message": "Resource protected by organization SAML enforcement."}`)
	case path == "/repos/acme/app/releases/tags/v1":
		fmt.Fprint(w, strings.ReplaceAll(standInRelease, "API", s.URL+"/api/v3/repos/acme/app"))
	case standInDownloads[path] != "":
		http.Redirect(w, r, s.storage.URL+standInDownloads[path]+"?token="+standInSignature, http.StatusFound)
	case path == "/repos/acme/app/branches/master":
		http.Redirect(w, r, s.URL+"/api/v3/repos/acme/app/branches/main", http.StatusMovedPermanently)
	case path == "/repos/acme/app/issues" && r.URL.Query().Has("page"):
		fmt.Fprint(w, `[{"number": 2}]`)
	case path == "/repos/acme/app/issues":
		w.Header().Set("Link", "<"+s.URL+`/api/v3/repositories/7/issues?page=2>; rel="next"`)
		fmt.Fprint(w, `[{"number": 1}]`)
	default:
		fmt.Fprint(w, `{"name": "app", "temp_clone_token": "SHORTLIVED"}`)
	}
}

func (s *standIn) graphQL(w http.ResponseWriter, body io.Reader) {
	var request struct{ Query string }
	_ = json.NewDecoder(body).Decode(&request) // then there is no operation
	document, err := parser.ParseQuery(&ast.Source{Input: request.Query})
	if err != nil || len(document.Operations) != 1 {
		s.note("unreadable: " + request.Query)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	operation := document.Operations[0]
	data := map[string]any{}
	selectInto(data, s.graph, operation.SelectionSet, document)
	if operation.Operation == ast.Mutation {
		for name := range data {
			s.note(name)
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}

func selectInto(out, node map[string]any, set ast.SelectionSet, document *ast.QueryDocument) {
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			out[s.Alias] = selected(node[s.Name], s.SelectionSet, document)
		case *ast.InlineFragment:
			selectInto(out, node, s.SelectionSet, document)
		case *ast.FragmentSpread:
			selectInto(out, node, document.Fragments.ForName(s.Name).SelectionSet, document)
		}
	}
}

func selected(node any, set ast.SelectionSet, document *ast.QueryDocument) any {
	switch node := node.(type) {
	case map[string]any:
		out := map[string]any{}
		selectInto(out, node, set, document)
		return out
	case []any:
		var out []any
		for _, item := range node {
			out = append(out, selected(item, set, document))
		}
		return out
	}
	return node
}
