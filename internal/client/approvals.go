package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/sandgate/sandgate/gateway"
)

// PendingApprovals lists the requests that wait for an answer, oldest first.
func (c *Client) PendingApprovals(ctx context.Context) ([]gateway.Approval, error) {
	var reply struct{ Approvals []gateway.Approval }
	err := c.call(ctx, http.MethodGet, "/v1/approvals?state="+string(gateway.ApprovalPending), nil, &reply)
	return reply.Approvals, err
}

// Answer approves or denies a request, and returns it as it then is.
func (c *Client) Answer(ctx context.Context, id string, answer gateway.Answer) (approval gateway.Approval, err error) {
	body, err := json.Marshal(answer)
	if err == nil {
		err = c.call(ctx, http.MethodPost, "/v1/approvals/"+url.PathEscape(id), bytes.NewReader(body), &approval)
	}
	return approval, err
}
