package client

import (
	"context"
	"net/http"
	"strings"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// SignInLink returns an address that lets one browser into the console.
func (c *Client) SignInLink(ctx context.Context) (string, error) {
	var link gateway.SignInLink
	if err := c.call(ctx, http.MethodPost, "/v1/console/links", nil, &link); err != nil {
		return "", err
	}
	if !strings.HasPrefix(link.Path, "/ui/") {
		return "", fault.New(fault.Internal, "the gateway gave a link that is not to its console")
	}
	return c.url + link.Path, nil
}
