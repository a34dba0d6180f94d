package client

import (
	"context"
	"net/http"

	"github.com/sandgate/sandgate/gateway"
)

// Reload has the gateway read its configuration again.
func (c *Client) Reload(ctx context.Context) (report gateway.ReloadReport, err error) {
	err = c.call(ctx, http.MethodPost, "/v1/reload", nil, &report)
	return report, err
}
