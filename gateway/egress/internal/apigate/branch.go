package apigate

import (
	"context"
	"net/http"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/gitgate"
	"github.com/sandgate/sandgate/gateway/egress/internal/pulls"
)

// admitBranchDeletion handles DELETE git/refs/heads/BRANCH, which `gh pr merge --delete-branch`
// sends. It becomes a push through the git gate, and so is judged and recorded as any other.
func (c *call) admitBranchDeletion(repository, branch string) error {
	var pushed string
	if guard, ok := c.guard.(pulls.Guard); ok {
		pushed, _ = guard.LastPush(c.forge.URL.String(), repository, branch)
	}
	if pushed == "" {
		return refuse(ruleWrite, "This sandbox has not pushed the branch %q, and gh deletes no other.", branch)
	}
	c.perform = func(ctx context.Context) (object, error) {
		// A repository can be set to delete a branch by itself once it is merged.
		look := &call{method: http.MethodGet, route: strings.Split("repos/"+repository+"/git/ref/heads/"+branch, "/"), forge: c.forge}
		response, err := send(ctx, c.forge, look, upstreamURL(c.forge, look), nil)
		if err != nil {
			return nil, err
		}
		if _ = response.Body.Close(); response.StatusCode == http.StatusNotFound {
			return nil, nil
		}
		return nil, gitgate.DeleteBranch(ctx, c.forge, c.guard, repository, branch, pushed)
	}
	return nil
}
