package apigate

import (
	"path/filepath"
	"testing"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
)

func TestTheBaseStaysWhereTheGatewayMerges(t *testing.T) {
	changes := map[string]string{
		"PATCH /repos/acme/app/pulls/1": `{"base":"main"}`,
		"POST /graphql":                 `{"query":"mutation($i: UpdatePullRequestInput!) { updatePullRequest(input: $i) { clientMutationId } }","variables":{"i":{"pullRequestId":"P","baseRefName":"main"}}}`,
	}
	f := newFixture(t, nil)
	for line, body := range changes {
		f.passes(t, line, body)
	}
	merging, err := forge.New(config.Forge{
		URL: f.URL, APIURL: f.URL + "/api/v3", TokenFile: filepath.Join(f.tokens, "acme"), Repositories: []string{"acme/*"}, Merge: &config.Merge{},
	})
	if err != nil {
		t.Fatal(err)
	}
	f.gate = New([]*forge.Forge{merging}, f.guard)
	for line, body := range changes {
		f.refuses(t, ruleWrite, line, body)
	}
	f.passes(t, "PATCH /repos/acme/app/pulls/1", `{"title":"Another title"}`)
	f.passes(t, "POST /repos/acme/app/pulls", `{"title":"New","head":"topic","base":"main"}`)
}
