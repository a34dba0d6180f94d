package pulls

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// A testGuard allows everything, and has pushed one branch.
type testGuard struct {
	forge.Guard
	head     string
	pushedAt time.Time
	ask      func(command string) error
	onRecord func() error
	record   []audit.Entry
}

func (g *testGuard) Begin() forge.Guard                          { return g }
func (g *testGuard) API(policy.APIRequest) error                 { return nil }
func (g *testGuard) Report(forge.Event)                          {}
func (g *testGuard) Preview(policy.APIRequest) (string, string)  { return wire.GatePassed, "" }
func (g *testGuard) LastPush(_, _, _ string) (string, time.Time) { return g.head, g.pushedAt }

func (g *testGuard) AskOperator(_ context.Context, _, _, command, _ string) (string, error) {
	return "approval-1", g.ask(command)
}

func (g *testGuard) RecordMerge(e audit.Entry) error {
	g.record = append(g.record, e)
	if g.onRecord != nil {
		return g.onRecord()
	}
	return nil
}

// An interceptor sees each request from the gateway to Gitea, and may pass it on.
type interceptor func(w http.ResponseWriter, r *http.Request, gitea http.Handler)

// A giteaPR is pull request 1 of a new repository, from topic to main, in a real Gitea behind a proxy.
type giteaPR struct {
	*testGuard
	t                     *testing.T
	gateway, reviewer, ci rig.GiteaAccount
	name, remote          string
	forge                 *forge.Forge
	intercept             atomic.Pointer[interceptor]
}

func newGiteaPR(t *testing.T) *giteaPR {
	t.Parallel()
	site := rig.SharedGitea(t)
	p := &giteaPR{testGuard: &testGuard{}, t: t, gateway: site.NewAccount(t, "gateway"), reviewer: site.NewAccount(t, "reviewer"), ci: site.NewAccount(t, "ci")}
	p.name = p.reviewer.NewRepository(t, "app", p.gateway, p.ci)
	p.remote = site.URL + "/" + p.name + ".git"
	target, _ := url.Parse(site.URL)
	gitea := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Accept-Encoding")
		if intercept := p.intercept.Load(); intercept != nil {
			(*intercept)(w, r, gitea)
			return
		}
		gitea.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	p.forge = forgeAt(t, config.Forge{Kind: config.Gitea, URL: site.URL, APIURL: proxy.URL + "/api/v1", Repositories: []string{p.name}, Merge: &config.Merge{
		Checks: []string{"test"}, Reviewers: []string{p.reviewer.Name}, Approvals: new(1), Method: "merge", ProtectedPaths: []string{".gitea/workflows", "README.md"},
	}}, p.gateway.Token)

	p.head = p.commit(`"branch": "main", "new_branch": "topic"`, newFile("work.txt"))
	var created wire.PullCreated
	p.must(p.post(wire.PullCreatePath, wire.PullCreate{Remote: p.remote, Branch: "topic", Title: "Work"}, &created))
	if created.URL != site.URL+"/"+p.name+"/pulls/1" {
		t.Fatalf("created %+v", created)
	}
	return p
}

func (p *giteaPR) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// api makes a request below the repository's route.
func (p *giteaPR) api(as rig.GiteaAccount, request, body string, result any) {
	p.t.Helper()
	as.API(p.t, strings.Replace(request, " ", " /repos/"+p.name+"/", 1), body, result)
}

func newFile(path string) string {
	return fmt.Sprintf(`{"operation": "create", "path": %q, "content": %q}`, path, base64.StdEncoding.EncodeToString([]byte(rand.Text()+"\n")))
}

func (p *giteaPR) commit(branch string, files ...string) string {
	p.t.Helper()
	var made struct{ Commit struct{ SHA string } }
	p.api(p.gateway, "POST contents", fmt.Sprintf(`{%s, "files": [%s]}`, branch, strings.Join(files, ",")), &made)
	return made.Commit.SHA
}

// push commits to topic as the sandbox would.
func (p *giteaPR) push(files ...string) {
	p.t.Helper()
	p.head, p.pushedAt = p.commit(`"branch": "topic"`, files...), time.Now()
}

func (p *giteaPR) report(check, state string) {
	p.t.Helper()
	p.api(p.ci, "POST statuses/"+p.head, fmt.Sprintf(`{"context": %q, "state": %q}`, check, state), nil)
}

func (p *giteaPR) review(as rig.GiteaAccount, event string) int {
	p.t.Helper()
	var made struct{ ID int }
	p.api(as, "POST pulls/1/reviews", fmt.Sprintf(`{"event": %q, "commit_id": %q, "body": "Read"}`, event, p.head), &made)
	return made.ID
}

// turnGreen has the head checked and approved, and waits until the forge has caught up.
func (p *giteaPR) turnGreen() {
	p.t.Helper()
	p.report("test", "success")
	p.review(p.reviewer, "APPROVED")
	for p.status().Waiting {
		time.Sleep(100 * time.Millisecond)
	}
}

// post calls a route as sandgate-pr does.
func (p *giteaPR) post(path string, request, result any) error {
	body, _ := json.Marshal(request)
	w := httptest.NewRecorder()
	New([]*forge.Forge{p.forge}, p.testGuard).ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, strings.NewReader(string(body))))
	if w.Code == http.StatusOK {
		return json.Unmarshal(w.Body.Bytes(), result)
	}
	var reply fault.Reply
	p.must(json.Unmarshal(w.Body.Bytes(), &reply))
	return fmt.Errorf("%d %s: %s", w.Code, reply.Code, reply.Error)
}

func (p *giteaPR) status() (status wire.PullStatus) {
	p.t.Helper()
	p.must(p.post(wire.PullStatusPath, wire.PullRef{Remote: p.remote, Number: 1}, &status))
	return status
}

func (p *giteaPR) merge() (merged wire.PullMerged, err error) {
	err = p.post(wire.PullMergePath, wire.PullRef{Remote: p.remote, Branch: "topic"}, &merged)
	return merged, err
}

func (p *giteaPR) isMerged() bool {
	status, _ := p.gateway.Try(p.t, "GET /repos/"+p.name+"/pulls/1/merge", "")
	return status == http.StatusNoContent
}

func (p *giteaPR) refuses(causes ...string) {
	p.t.Helper()
	_, err := p.merge()
	mentions(p.t, err, append(causes, "403 denied", "merge_gates_open")...)
	if p.isMerged() {
		p.t.Fatal("it was merged")
	}
}

// merges checks that the merge succeeds, and returns the evidence in the record.
func (p *giteaPR) merges() audit.Evidence {
	p.t.Helper()
	merged, err := p.merge()
	p.must(err)
	last := p.record[len(p.record)-1]
	if !p.isMerged() || merged.Head != p.head || merged.Commit == "" || !last.Merged() || last.Evidence.MergeCommit != merged.Commit {
		p.t.Fatalf("got %+v, and the record ends with %+v", merged, last)
	}
	return *last.Evidence
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}
