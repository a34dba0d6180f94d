package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/sandgate/sandgate/gateway"
)

// Sandboxes lists the sandboxes that the client may reach.
func (c *Client) Sandboxes(ctx context.Context) ([]gateway.Status, error) {
	var reply struct{ Sandboxes []gateway.Status }
	err := c.call(ctx, http.MethodGet, "/v1/sandboxes", nil, &reply)
	return reply.Sandboxes, err
}

// SetLock changes the lock of sandbox and returns its new state.
func (c *Client) SetLock(ctx context.Context, sandbox string, change gateway.LockChange) (lock gateway.LockState, err error) {
	body, err := json.Marshal(change)
	if err == nil {
		err = c.call(ctx, http.MethodPut, sandboxRoute(sandbox)+"/lock", bytes.NewReader(body), &lock)
	}
	return lock, err
}

// Doctor has the gateway check the named sandboxes, or all.
func (c *Client) Doctor(ctx context.Context, sandboxes []string) (diagnosis gateway.Diagnosis, err error) {
	err = c.call(ctx, http.MethodGet, "/v1/doctor?"+url.Values{"sandbox": sandboxes}.Encode(), nil, &diagnosis)
	return diagnosis, err
}

// Templates lists the templates that the client may use.
func (c *Client) Templates(ctx context.Context) ([]gateway.Template, error) {
	var reply struct{ Templates []gateway.Template }
	err := c.call(ctx, http.MethodGet, "/v1/templates", nil, &reply)
	return reply.Templates, err
}

// CreateSandbox makes a sandbox from a template. progress gets a line for each step of an image's pull.
func (c *Client) CreateSandbox(ctx context.Context, want gateway.Creation, progress func(message string)) (gateway.Status, error) {
	body, err := json.Marshal(want)
	if err != nil {
		return gateway.Status{}, err
	}
	result, err := c.stream(ctx, "/v1/sandboxes", http.Header{}, bytes.NewReader(body), func(line streamLine) error {
		if line.Type == "progress" {
			progress(line.Message)
		}
		return nil
	})
	return result.Sandbox, err
}

// StopSandbox stops a sandbox that was made from a template.
func (c *Client) StopSandbox(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodPost, sandboxRoute(name)+"/stop", nil, new(gateway.Status))
}

// StartSandbox returns once the sandbox is ready.
func (c *Client) StartSandbox(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodPost, sandboxRoute(name)+"/start", nil, new(gateway.Status))
}

// RemoveSandbox removes a sandbox that was made from a template, or registered.
func (c *Client) RemoveSandbox(ctx context.Context, name string) error {
	response, err := c.expect(ctx, http.MethodDelete, sandboxRoute(name), http.Header{}, nil, http.StatusNoContent)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func sandboxRoute(name string) string { return "/v1/sandboxes/" + url.PathEscape(name) }
