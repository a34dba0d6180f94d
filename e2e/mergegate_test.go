package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/rig"
)

// A mergeRig is a sandbox with the branch topic checked out in app, from a real Gitea whose API is behind a proxy.
type mergeRig struct {
	*sandbox
	// other is a second sandbox of the same gateway and forge.
	other        *sandbox
	reviewer, ci rig.GiteaAccount
	repository   string
	// onMerge, if set, gets the gateway's next request to merge, with a function that passes it on.
	onMerge atomic.Pointer[func(pass func())]
}

func startMergeRig(t *testing.T) *mergeRig {
	t.Parallel()
	gitea := rig.SharedGitea(t)
	account := gitea.NewAccount(t, "gateway")
	m := &mergeRig{sandbox: onLocal(t), other: onLocal(t), reviewer: gitea.NewAccount(t, "reviewer"), ci: gitea.NewAccount(t, "ci")}
	m.other.name, m.repository = "other", m.reviewer.NewRepository(t, "app", account, m.ci)
	target, err := url.Parse(gitea.URL)
	noError(t, err)
	relay := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pass := func() { relay.ServeHTTP(w, r) }
		if !strings.HasSuffix(r.URL.Path, "/merge") {
			pass()
		} else if hook := m.onMerge.Swap(nil); hook != nil {
			(*hook)(pass)
		} else {
			pass()
		}
	}))
	t.Cleanup(proxy.Close)
	serve(t, setup{sandboxes: []*sandbox{m.sandbox, m.other}, env: []string{"FORGE_TOKEN=" + account.Token}, settings: []string{
		"policy: {mode: enforce, locked: [pull-request], unlocked: [pull-request]}",
		"limits: {approval_wait: 10ms}",
		fmt.Sprintf("forges: [{url: %q, api_url: %q, kind: gitea, token_env: FORGE_TOKEN, repositories: [%q], sandboxes: ['*'], merge: {checks: [test], reviewers: [%s]}}]",
			gitea.URL, proxy.URL+"/api/v1", m.repository, m.reviewer.Name),
	}})
	for _, s := range []*sandbox{m.sandbox, m.other} {
		s.sh(t, "git clone -q "+gitea.URL+"/"+m.repository+".git app && git -C app switch -q -c topic")
	}
	return m
}

func (m *mergeRig) push(t *testing.T, file string) {
	t.Helper()
	m.sh(t, "set -e; cd app; mkdir -p $(dirname "+file+"); echo work >>"+file+"; git add -A; git commit -q -m Work; git push -q -u origin HEAD")
}

// turnGreen has CI and the reviewer pass the head, which it returns.
func (m *mergeRig) turnGreen(t *testing.T) string {
	t.Helper()
	head := strings.TrimSpace(m.sh(t, "git -C app rev-parse HEAD"))
	m.ci.API(t, "POST /repos/"+m.repository+"/statuses/"+head, `{"context": "test", "state": "success"}`, nil)
	m.reviewer.API(t, "POST /repos/"+m.repository+"/pulls/1/reviews", `{"event": "APPROVED", "commit_id": "`+head+`"}`, nil)
	return head
}

func (m *mergeRig) isMerged(t *testing.T) bool {
	status, _ := m.reviewer.Try(t, "GET /repos/"+m.repository+"/pulls/1/merge", "")
	return status == http.StatusNoContent
}

// refuses checks that s is refused the merge.
func (m *mergeRig) refuses(t *testing.T, s *sandbox, causes ...string) {
	t.Helper()
	r := s.bash(t, "cd app && sandgate-pr merge 1")
	equal(t, "the exit code", r.ExitCode, 126)
	contains(t, "the refusal", r.Error, causes...)
	equal(t, "merged", m.isMerged(t), false)
}

// crashAtMerge kills the gateway once it has asked for the merge, before or after Gitea gets that, and starts it again.
func (m *mergeRig) crashAtMerge(t *testing.T, reachesGitea bool) {
	t.Helper()
	process := m.gateway.cmd.Process
	m.onMerge.Store(new(func(pass func()) {
		if reachesGitea {
			pass() // The short answer stays in the server's buffer.
		}
		_ = process.Signal(syscall.SIGKILL)
		panic(http.ErrAbortHandler)
	}))
	if r := m.bash(t, "cd app && sandgate-pr merge"); r.status == http.StatusOK {
		t.Fatalf("the gateway did not ask for the merge: %s", r.body)
	}
	m.gateway.restart(t)
	equal(t, "merged", m.isMerged(t), reachesGitea)
}

func TestMergeGateAcrossRestarts(t *testing.T) {
	m := startMergeRig(t)
	m.push(t, "work.txt")
	m.gateway.restart(t)
	m.sh(t, "cd app && sandgate-pr create --title Work")
	m.gateway.recorded(t, "api", "POST /repos/"+m.repository+"/pulls")
	m.turnGreen(t)
	m.push(t, "work.txt")
	m.gateway.restart(t, "mode: enforce", "mode: log_only")
	m.refuses(t, m.sandbox, "merge_gates_open", "it is of another commit", "test has not reported")
	m.gateway.hasRecorded(t, recordLine{Event: "merge", Verdict: "deny", Rule: "merge_gates_open"})

	head := m.turnGreen(t)
	m.gateway.restart(t, "mode: log_only", "mode: enforce", "[pull-request]", "[merge-unlocked]")
	m.refuses(t, m.sandbox, "forbid_gh_pr_merge")
	m.gateway.restart(t, "[merge-unlocked]", "[pull-request]")
	m.refuses(t, m.other, "merge_gates_open", "this sandbox has not pushed")

	merging := m.stream(t, input{"command": "echo; until test -e go; do sleep 0.05; done; cd app; sandgate-pr merge"})
	file := m.gateway.state(audit.FileName)
	noError(t, os.Rename(file, file+".aside"))
	noError(t, os.Mkdir(file, 0o700))
	writeFile(t, m.path("go"), "")
	_, stderr, _ := merging.rest(t)
	contains(t, "a merge with no record", stderr, "cannot write its record")
	noError(t, os.Remove(file))
	noError(t, os.Rename(file+".aside", file))

	m.crashAtMerge(t, false)
	m.crashAtMerge(t, true)
	m.sh(t, "cd app && sandgate-pr merge")
	m.gateway.hasRecorded(t, recordLine{Event: "merge", Op: "decision", Verdict: "allow"})
	contains(t, "the record", m.gateway.recordText(), fmt.Sprintf(`"commit":%q,"method":"merge","checks":["test"],"reviewers":[%q]`, head, m.reviewer.Name))
}

func TestMergeGateAsksAboutAWorkflow(t *testing.T) {
	m := startMergeRig(t)
	approve := func() string {
		var pending struct{ Approvals []struct{ ID string } }
		noError(t, json.Unmarshal(m.gateway.request(t, "operator", "GET", "/v1/approvals?state=pending", nil).ok(t).body, &pending))
		equal(t, "the pending requests", len(pending.Approvals), 1)
		m.gateway.cli(t, "approve", pending.Approvals[0].ID)
		return pending.Approvals[0].ID
	}
	m.push(t, ".gitea/workflows/test.yml")
	m.sh(t, "cd app && sandgate-pr create --title Work")
	m.turnGreen(t)
	m.refuses(t, m.sandbox, "merge_protected_path", "pending")
	approve()

	// The approval was of the commit before.
	m.push(t, ".gitea/workflows/test.yml")
	m.turnGreen(t)
	m.refuses(t, m.sandbox, "merge_protected_path", "pending")
	m.gateway.restart(t)
	id := approve()
	m.sh(t, "cd app && sandgate-pr merge")
	equal(t, "merged", m.isMerged(t), true)
	m.gateway.hasRecorded(t, recordLine{Event: "merge", Op: "merged"})
	contains(t, "the record", m.gateway.recordText(), `"protected_paths":[".gitea/workflows/test.yml"],"approval":"`+id)
}
