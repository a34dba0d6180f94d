package policy_test

import (
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestSpawnPassesOnlyWhatTheGateJudges(t *testing.T) {
	set, scope := policytest.Compile(t, "pull-request", policy.Config{}), policytest.Scope()
	scope.GitGate, scope.GHGate, scope.GHConfigDir = "http://forge.example/", true, "/run/gh"
	for line, want := range map[string]string{
		"git push < make": "allow",
		"git remote-http origin http://forge.example/a/b < git push -f":                                      "allow",
		"git send-pack --stateless-rpc http://forge.example/a/b --stdin < git-remote-http origin < git push": "allow",
		"git remote-http origin http://forge.example.org/a/b < git push":                                     "forbid_git_push_bare",
		"git remote-https origin https://forge.example/a/b < git push origin :topic":                         "forbid_git_push_delete",
		"ssh host git-receive-pack·'r.git' < git push -f origin topic":                                       "forbid_git_push_foreign",
		"GH_CONFIG_DIR=/run/gh gh pr merge 3 < make":                                                         "allow",
		"GH_CONFIG_DIR=/run/gh gh api -X PUT repos/a/b/pulls/3/merge":                                        "allow",
		"GH_CONFIG_DIR=/run/gh gh pr merge 3 --auto":                                                         "forbid_gh_pr_merge",
		"GH_CONFIG_DIR=/home/agent/gh gh pr merge 3":                                                         "forbid_gh_pr_merge",
		"/run/sandgate-runner:sandgate-pr merge":                                                             "allow",
	} {
		var chain []policy.Process
		for part := range strings.SplitSeq(line, " < ") {
			chain = append(chain, process(part))
		}
		if got := policytest.Outcome(set.Spawn(scope, chain[0], func() []policy.Process { return chain[1:] })); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestOnlyAnImmediateMergeReachesTheMergeCheck(t *testing.T) {
	set := policytest.Compile(t, "pull-request", policy.Config{})
	for _, c := range [][4]string{
		{"PUT", "/repos/a/b/pulls/3/merge", `{}`, "allow"},
		{"POST", "/graphql", `{"query":"mutation{mergePullRequest(input:{}){clientMutationId}}"}`, "allow"},
		{"POST", "/graphql", `{"query":"mutation{enqueuePullRequest(input:{}){clientMutationId}}"}`, "forbid_gh_pr_merge"},
		{"POST", "/api/v1/repos/a/b/pulls/3/merge", `{"merge_when_checks_succeed":true}`, "forbid_gh_pr_merge"},
	} {
		if got := policytest.Outcome(set.API(policy.Scope{}, policy.APIRequest{Method: c[0], URL: c[1], Body: []byte(c[2])})); got != c[3] {
			t.Errorf("%q: got %s", c, got)
		}
	}
}
