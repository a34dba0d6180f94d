package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sandgate/sandgate/gateway"
)

// Doctor has the gateway check the named sandboxes, or all.
func (c *Client) Doctor(ctx context.Context, sandboxes []string) (gateway.Diagnosis, error) {
	var diagnosis gateway.Diagnosis
	err := c.call(ctx, http.MethodGet, "/v1/doctor?"+url.Values{"sandbox": sandboxes}.Encode(), nil, &diagnosis)
	return diagnosis, err
}
