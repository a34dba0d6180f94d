package policy_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestAPI(t *testing.T) {
	read := policy.APIRequest{Method: "POST", URL: "/graphql", Body: []byte(`{"query": "{ viewer { login } }"}`)}
	comment := policy.APIRequest{Method: "POST", URL: "/graphql", Body: []byte(`{"query": "mutation { addComment(input: {}) { x } }"}`)}
	issue := policy.APIRequest{Method: "POST", URL: "/repos/acme/app/issues"}
	merge := policy.APIRequest{Method: "PUT", URL: "/repos/acme/app/pulls/1/merge"}
	for _, c := range []struct {
		policy  string
		request policy.APIRequest
		denial  string
	}{
		{"read-only", read, ""},
		{"read-only", comment, "forbid_forge_write"},
		{"read-only", issue, "forbid_forge_write"},
		{"read-only", merge, "forbid_gh_pr_merge"},
		{"merge-locked", comment, ""},
		{"topic-branch", merge, "forbid_gh_pr_merge"},
		{"topic-branch", policy.APIRequest{Method: "POST", URL: "/graphql", Body: []byte("[]")}, "parse_error"},
	} {
		v := policytest.Compile(t, c.policy, policy.Config{}).API(policy.Scope{Tool: "git_gate"}, c.request)
		if v.Allowed != (c.denial == "") || !v.Allowed && v.Rule != c.denial {
			t.Errorf("%s, %s %s: got %+v, want the denial %q", c.policy, c.request.URL, c.request.Body, v, c.denial)
		}
	}
}
