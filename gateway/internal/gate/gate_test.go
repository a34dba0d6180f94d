package gate

import (
	"testing"
)

func TestAGraphQLRequestIsNamedByWhatItDoes(t *testing.T) {
	for body, want := range map[string]string{
		`{"query":"{ viewer { login } }"}`:                                 "query viewer",
		`{"query":"mutation query { harmless: mergePullRequest { id } }"}`: "mutation mergePullRequest",
		`{"query":"query A { a } mutation B { b }"}`:                       "", `{"query":"{"}`: "", `not JSON`: "",
	} {
		if got := graphQLOperation([]byte(body)); got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}
