package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sandgate/sandgate/gateway"
)

// Branches lists the branches that a sandbox owns.
func (c *Client) Branches(ctx context.Context, sandbox string) ([]gateway.Branch, error) {
	var reply struct{ Branches []gateway.Branch }
	err := c.call(ctx, http.MethodGet, sandboxRoute(sandbox)+"/branches", nil, &reply)
	return reply.Branches, err
}

// GrantBranch hands an existing branch to a sandbox.
func (c *Client) GrantBranch(ctx context.Context, sandbox string, b gateway.BranchName) error {
	return c.call(ctx, http.MethodPut, branchRoute(sandbox, b), nil, new(gateway.Branch))
}

// RevokeBranch takes a branch from a sandbox.
func (c *Client) RevokeBranch(ctx context.Context, sandbox string, b gateway.BranchName) error {
	response, err := c.expect(ctx, http.MethodDelete, branchRoute(sandbox, b), http.Header{}, nil, http.StatusNoContent)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func branchRoute(sandbox string, b gateway.BranchName) string {
	return sandboxRoute(sandbox) + "/branches?" + url.Values{"forge": {b.Forge}, "repository": {b.Repository}, "name": {b.Name}}.Encode()
}
