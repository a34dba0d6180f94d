package forge_test

import (
	"slices"
	"testing"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/forge"
	"github.com/sandgate/sandgate/policy/internal/program"
)

func TestRequestsFromTheWire(t *testing.T) {
	site := &program.Sandbox{ProtectedBranches: []string{"main"}}
	for q, want := range map[forge.Request]fact.Fact{
		{Method: "PUT", URL: "/api/v3/repos/a/b/pulls/1/merge"}:                         fact.ForgeMerge{},
		{Method: "PATCH", URL: "/repositories/7/git/refs/heads%2Fmain"}:                 fact.ForgeMoveRef{Ref: "refs/heads/main", Protected: true},
		{Method: "POST", URL: "/repos/a/b/merges", Body: `{"base": "topic"}`}:           fact.ForgeMoveRef{Ref: "refs/heads/topic"},
		{Method: "POST", URL: "/api/v4/projects/a%2Fb/repository/commits?branch=topic"}: fact.ForgeMoveRef{Ref: "refs/heads/topic"},
	} {
		if facts, understood := q.Facts(site); !understood || !slices.Equal(facts[:len(facts)-1], []fact.Fact{want}) {
			t.Errorf("%v: got %v, understood %t, want %v", q, facts, understood, want)
		}
	}
	if _, understood := (forge.Request{Method: "POST", URL: "/graphql", Body: `[{"query": "mutation { x }"}]`}).Facts(site); understood {
		t.Error("a batch of GraphQL requests was taken as understood")
	}
}
