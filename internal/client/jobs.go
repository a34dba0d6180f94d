package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sandgate/sandgate/gateway"
)

// Jobs lists the client's jobs in a sandbox or, for an operator, everyone's.
func (c *Client) Jobs(ctx context.Context, sandbox string) ([]gateway.Job, error) {
	var reply struct{ Jobs []gateway.Job }
	err := c.call(ctx, http.MethodGet, sandboxRoute(sandbox)+"/jobs", nil, &reply)
	return reply.Jobs, err
}

// StopJob ends any client's job, as only an operator can.
func (c *Client) StopJob(ctx context.Context, sandbox, id string) (job gateway.Job, err error) {
	err = c.call(ctx, http.MethodPost, sandboxRoute(sandbox)+"/jobs/"+url.PathEscape(id)+"/stop", nil, &job)
	return job, err
}
