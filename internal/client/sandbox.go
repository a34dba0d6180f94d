package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// CreateSandbox makes a sandbox from a template. progress hears of a pull.
func (c *Client) CreateSandbox(ctx context.Context, name, template string, progress func(message string)) (gateway.Status, error) {
	body, err := json.Marshal(struct {
		Name     string `json:"name"`
		Template string `json:"template"`
	}{name, template})
	if err != nil {
		return gateway.Status{}, err
	}
	response, err := c.expect(ctx, http.MethodPost, "/v1/sandboxes", http.Header{"Accept": {"application/x-ndjson"}}, bytes.NewReader(body), http.StatusOK)
	if err != nil {
		return gateway.Status{}, err
	}
	defer func() { _ = response.Body.Close() }()
	for lines := json.NewDecoder(response.Body); ; {
		var line struct {
			Type, Message, Error string
			Code                 fault.Code
			Sandbox              gateway.Status
		}
		switch err := lines.Decode(&line); {
		case err != nil:
			return gateway.Status{}, c.lost(err)
		case line.Code != "":
			return gateway.Status{}, &fault.Error{Code: line.Code, Message: line.Error}
		case line.Type == "result":
			return line.Sandbox, nil
		case line.Type == "progress":
			progress(line.Message)
		}
	}
}

// StopSandbox stops a sandbox that was made from a template.
func (c *Client) StopSandbox(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodPost, sandboxRoute(name, "stop"), nil, new(gateway.Status))
}

// StartSandbox returns once the sandbox is ready.
func (c *Client) StartSandbox(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodPost, sandboxRoute(name, "start"), nil, new(gateway.Status))
}

// RemoveSandbox removes a sandbox that was made or registered.
func (c *Client) RemoveSandbox(ctx context.Context, name string) error {
	response, err := c.expect(ctx, http.MethodDelete, "/v1/sandboxes/"+url.PathEscape(name), http.Header{}, nil, http.StatusNoContent)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	return nil
}
