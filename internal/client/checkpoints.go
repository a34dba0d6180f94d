package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/sandgate/sandgate/gateway"
)

// Checkpoints lists a sandbox's checkpoints, newest first.
func (c *Client) Checkpoints(ctx context.Context, sandbox string) ([]gateway.Checkpoint, error) {
	var reply struct{ Checkpoints []gateway.Checkpoint }
	err := c.call(ctx, http.MethodGet, checkpointsRoute(sandbox), nil, &reply)
	return reply.Checkpoints, err
}

// TakeCheckpoint saves a sandbox's workspace.
func (c *Client) TakeCheckpoint(ctx context.Context, sandbox, reason string) (taken gateway.Checkpoint, err error) {
	body, err := json.Marshal(map[string]string{"reason": reason})
	if err != nil {
		return taken, err
	}
	err = c.callForStatus(ctx, http.MethodPost, checkpointsRoute(sandbox), bytes.NewReader(body), http.StatusCreated, &taken)
	return taken, err
}

// DiffCheckpoint says what has changed in a sandbox since a checkpoint.
func (c *Client) DiffCheckpoint(ctx context.Context, sandbox, id string) (diff gateway.CheckpointDiff, err error) {
	err = c.call(ctx, http.MethodGet, checkpointsRoute(sandbox)+"/"+url.PathEscape(id)+"/diff", nil, &diff)
	return diff, err
}

// RestoreCheckpoint puts a sandbox's workspace back as it was at a checkpoint.
func (c *Client) RestoreCheckpoint(ctx context.Context, sandbox, id string) (restored gateway.Restoration, err error) {
	err = c.call(ctx, http.MethodPost, checkpointsRoute(sandbox)+"/"+url.PathEscape(id)+"/restore", nil, &restored)
	return restored, err
}

func checkpointsRoute(sandbox string) string { return sandboxRoute(sandbox) + "/checkpoints" }
