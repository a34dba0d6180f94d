package e2e

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/sandgate/sandgate/internal/rig"
)

// A githubStandIn is real git beside a model of GitHub's API, with one pull request in acme/app.
// It checks each request and each successful answer against GitHub's published schemas.
type githubStandIn struct {
	*rig.Forge
	t       *testing.T
	schemas githubSchemas
	appKey  *rsa.PrivateKey
	api     *http.ServeMux

	mu sync.Mutex // guards the rest, and is held during each request
	githubState
	appTokens []string
	// writes has the body of each merge that went through, and the name of any mutation.
	writes []string
}

// A githubState is what a test sets up. Its lists hold only the fields that matter.
type githubState struct {
	branch, base, mergeableState string
	// head is where the pull request's branch is, and mergedAs is set once it is merged.
	head, mergedAs string
	fork           bool
	changedFiles   int
	permissions    jsonObject

	statuses, checkRuns, reviews, comments, files, timeline []jsonObject

	// failing is the end of the path that gets failure as its status.
	failing string
	failure int
	// beforeMerge runs when the request to merge arrives.
	beforeMerge func(*githubState)
}

func newGitHubStandIn(t *testing.T) *githubStandIn {
	schemas, err := loadGitHubSchemas()
	noError(t, err)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	noError(t, err)
	g := &githubStandIn{Forge: rig.NewForge(t), t: t, schemas: schemas, appKey: key, api: http.NewServeMux()}
	g.permissions = jsonObject{"contents": "write", "pull_requests": "write", "checks": "read", "statuses": "read"}
	g.Create(t, gatedApp)
	g.addRoutes()
	g.Intercept(g.intercept)
	return g
}

func (g *githubStandIn) change(change func(*githubState)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.githubState)
}

// written returns the writes since it was last called.
func (g *githubStandIn) written() (writes string) {
	g.change(func(*githubState) { writes, g.writes = strings.Join(g.writes, " "), nil })
	return writes
}

func (g *githubStandIn) intercept(w http.ResponseWriter, r *http.Request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !strings.HasPrefix(r.URL.Path, "/api/") {
		if user, password, _ := r.BasicAuth(); slices.Contains(g.appTokens, password) {
			r.SetBasicAuth(user, g.Token)
		}
		return false
	}
	w.Header().Set("Content-Type", "application/json")
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	known := token == g.Token || slices.Contains(g.appTokens, token)
	if strings.HasPrefix(r.URL.Path, "/api/v3/app") {
		_, err := jwt.Parse(token, func(*jwt.Token) (any, error) { return &g.appKey.PublicKey, nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer("12"), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
		known = err == nil
	}
	switch {
	case !known:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/api/v3/user" && token != g.Token:
		http.Error(w, `{"message": "Resource not accessible by integration"}`, http.StatusForbidden)
	case g.failing != "" && strings.HasSuffix(r.URL.Path, g.failing):
		http.Error(w, fmt.Sprintf(`{"message": "Resource not accessible by %s"}`, token), g.failure)
	default:
		g.api.ServeHTTP(w, r)
	}
	return true
}

// route serves one operation of the schema. An answer that is an int is a status with no body.
func (g *githubStandIn) route(method, path string, answer func(r *http.Request, body jsonObject) any) {
	operation := g.schemas.rest.Paths.Value(path).GetOperation(method)
	pattern := method + " /api/v3" + strings.Replace(path, "/ref/{ref}", "/ref/{ref...}", 1)
	g.api.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var body jsonObject
		if json.NewDecoder(r.Body).Decode(&body) == nil {
			if _, err := conform(operation.RequestBody.Value.Content.Get("application/json").Schema.Value, body); err != nil {
				g.t.Errorf("the request to %s: %.500v", pattern, err)
			}
		}
		for name := range r.URL.Query() {
			if operation.Parameters.GetByInAndName("query", name) == nil {
				g.t.Errorf("%s has no parameter %s", pattern, name)
			}
		}
		value, status := answer(r, body), http.StatusOK
		switch v := value.(type) {
		case int:
			w.WriteHeader(v)
			return
		case []jsonObject:
			value = pageOf(w, r, v)
		case jsonObject:
			if runs, ok := v["check_runs"].([]jsonObject); ok {
				v["check_runs"] = pageOf(w, r, runs)
			}
		}
		if method == http.MethodPost {
			status = http.StatusCreated
		}
		value, err := conform(operation.Responses.Status(status).Value.Content.Get("application/json").Schema.Value, value)
		if err != nil {
			g.t.Errorf("the answer to %s: %.500v", pattern, err)
		}
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(value)
	})
}

// pageOf gives pages of two items, so that a few make several.
func pageOf(w http.ResponseWriter, r *http.Request, all []jsonObject) []jsonObject {
	page, _ := strconv.Atoi(cmp.Or(r.URL.Query().Get("page"), "1"))
	if 2*page < len(all) {
		w.Header().Set("Link", fmt.Sprintf(`<https://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, page+1))
	}
	return append([]jsonObject{}, all[min(2*page-2, len(all)):min(2*page, len(all))]...)
}

func (g *githubStandIn) addRoutes() {
	const repository, pull = "/repos/{owner}/{repo}", "/repos/{owner}/{repo}/pulls/{pull_number}"
	for path, answer := range map[string]func() any{
		"/app":                                   func() any { return jsonObject{"slug": "gate", "owner": jsonObject{"login": "acme"}} },
		"/user":                                  func() any { return jsonObject{"login": "robot", "user_view_type": "private"} },
		repository:                               func() any { return jsonObject{"default_branch": "main", "allow_rebase_merge": false} },
		repository + "/branches/{branch}":        func() any { return jsonObject{"commit": jsonObject{"sha": strings.Repeat("a", 40)}} },
		repository + "/commits/{ref}/statuses":   func() any { return g.statuses },
		repository + "/commits/{ref}/check-runs": func() any { return jsonObject{"total_count": len(g.checkRuns), "check_runs": g.checkRuns} },
		repository + "/pulls":                    func() any { return []jsonObject{g.pullInList()} },
		pull:                                     func() any { return g.pull() },
		pull + "/reviews":                        func() any { return g.reviews },
		pull + "/comments":                       func() any { return g.comments },
		pull + "/files":                          func() any { return g.files },

		repository + "/issues/{issue_number}/timeline": func() any { return g.timeline },
	} {
		g.route("GET", path, func(*http.Request, jsonObject) any { return answer() })
	}
	g.route("GET", repository+"/git/ref/{ref}", func(r *http.Request, _ jsonObject) any {
		if ref := "refs/" + r.PathValue("ref"); g.Git(g.t, gatedApp, "for-each-ref", ref) != "" {
			return jsonObject{"ref": ref, "object": jsonObject{"sha": g.head}}
		}
		return http.StatusNotFound
	})
	g.route("POST", "/app/installations/{installation_id}/access_tokens", func(*http.Request, jsonObject) any {
		token := "ghs_" + rand.Text()
		g.appTokens = append(g.appTokens, token)
		return jsonObject{"token": token, "expires_at": time.Now().Add(time.Hour), "permissions": g.permissions}
	})
	g.route("POST", repository+"/pulls", func(_ *http.Request, body jsonObject) any {
		g.writes = append(g.writes, fmt.Sprint(body))
		return g.pull()
	})
	g.route("PUT", pull+"/merge", func(_ *http.Request, body jsonObject) any {
		if g.beforeMerge != nil {
			g.beforeMerge(&g.githubState)
		}
		if sha, given := body["sha"]; given && sha != g.head {
			return http.StatusConflict
		}
		g.mergedAs, g.writes = g.head, append(g.writes, fmt.Sprint(body))
		return jsonObject{"sha": g.mergedAs, "merged": true}
	})
	g.api.HandleFunc("POST /api/graphql", g.graphQL)
}

func (g *githubStandIn) pullInList() jsonObject {
	return jsonObject{
		"number": 1, "title": "Mend the parser", "html_url": g.URL + "/acme/app/pull/1", "user": jsonObject{"login": "author"},
		"state": map[bool]string{true: "open", false: "closed"}[g.mergedAs == ""], "merge_commit_sha": g.mergedAs,
		"head": jsonObject{"ref": g.branch, "sha": g.head, "repo": jsonObject{"id": map[bool]int{false: 7, true: 8}[g.fork]}},
		"base": jsonObject{"ref": g.base, "repo": jsonObject{"id": 7}},
	}
}

func (g *githubStandIn) pull() jsonObject {
	pull := g.pullInList()
	maps.Copy(pull, jsonObject{
		"merged": g.mergedAs != "", "mergeable": g.mergeableState != "dirty", "mergeable_state": g.mergeableState,
		"changed_files": cmp.Or(g.changedFiles, len(g.files)),
	})
	return pull
}

func (g *githubStandIn) graphQL(w http.ResponseWriter, r *http.Request) {
	var request struct{ Query string }
	_ = json.NewDecoder(r.Body).Decode(&request) // then the query is not valid
	document, problems := gqlparser.LoadQueryWithRules(g.schemas.graphQL, request.Query, nil)
	if len(problems) > 0 {
		g.t.Errorf("%s: %v", request.Query, problems)
		return
	}
	operation := document.Operations[0]
	if operation.Operation == ast.Mutation {
		g.writes = append(g.writes, request.Query)
	}
	owner := jsonObject{"__typename": "Organization", "login": "acme"}
	repository := jsonObject{"name": "app", "nameWithOwner": gatedApp, "owner": owner, "defaultBranchRef": jsonObject{"name": "main"}, "viewerPermission": "WRITE"}
	pull := jsonObject{
		"__typename": "PullRequest", "id": "PR_1", "number": 1, "title": "Mend the parser", "repository": repository, "headRepositoryOwner": owner,
		"state": map[bool]string{true: "OPEN", false: "MERGED"}[g.mergedAs == ""], "mergeStateStatus": strings.ToUpper(g.mergeableState),
		"baseRefName": g.base, "headRefName": g.branch, "headRefOid": g.head, "commits": jsonObject{"nodes": jsonObject{"commit": jsonObject{"oid": g.head}}},
	}
	repository["pullRequest"], repository["pullRequests"] = pull, jsonObject{"nodes": pull}
	data := jsonObject{}
	if err := g.schemas.resolve(data, jsonObject{"repository": repository, "node": pull, "viewer": jsonObject{"login": "gate[bot]"}}, operation.SelectionSet); err != nil {
		g.t.Errorf("the answer to %s: %v", request.Query, err)
	}
	_ = json.NewEncoder(w).Encode(jsonObject{"data": data})
}
