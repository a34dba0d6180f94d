// Package client is the command line's thin client of a running gateway.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// A Client calls one gateway as one of its clients. A failure that the gateway
// reports is a *fault.Error.
type Client struct {
	endpoint
	http *http.Client
}

// Find returns the client that search describes. It does not connect yet.
func Find(search Search) (*Client, error) {
	found, err := search.find()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		// Below the gateway's, so that it never closes a connection as a call sets out.
		IdleConnTimeout:    time.Minute,
		DisableCompression: true,
	}
	if found.certFile != "" {
		if transport.TLSClientConfig, err = found.trust(); err != nil {
			return nil, err
		}
	}
	return &Client{endpoint: found, http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Sandboxes lists the sandboxes that the client may reach.
func (c *Client) Sandboxes(ctx context.Context) ([]gateway.Status, error) {
	var reply struct {
		Sandboxes []gateway.Status `json:"sandboxes"`
	}
	err := c.call(ctx, http.MethodGet, "/v1/sandboxes", nil, &reply)
	return reply.Sandboxes, err
}

// SetLock changes the lock of sandbox and returns its new state.
func (c *Client) SetLock(ctx context.Context, sandbox string, change gateway.LockChange) (gateway.LockState, error) {
	var lock gateway.LockState
	body, err := json.Marshal(change)
	if err != nil {
		return lock, err
	}
	err = c.call(ctx, http.MethodPut, sandboxRoute(sandbox, "lock"), bytes.NewReader(body), &lock)
	return lock, err
}

func sandboxRoute(sandbox, rest string) string {
	return "/v1/sandboxes/" + url.PathEscape(sandbox) + "/" + rest
}

func (c *Client) call(ctx context.Context, method, route string, body io.Reader, reply any) error {
	response, err := c.expect(ctx, method, route, http.Header{}, body, http.StatusOK)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(reply); err != nil {
		return fmt.Errorf("read the reply of the gateway at %s: %w", c.url, err)
	}
	return nil
}

// expect is send, but a response with any other status is closed and becomes the error.
func (c *Client) expect(ctx context.Context, method, route string, header http.Header, body io.Reader, status int) (*http.Response, error) {
	response, err := c.send(ctx, method, route, header, body)
	if err != nil || response.StatusCode == status {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	return nil, c.failure(response, readFailure(response))
}

// errNotSent marks a failure after which a retry cannot run anything twice.
var errNotSent = errors.New("cannot reach the gateway")

// send returns the response whatever its status. It adds to header.
func (c *Client) send(ctx context.Context, method, route string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+route, body)
	if err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("Authorization", "Bearer "+c.token)
	if body != nil {
		header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err == nil {
		return response, nil
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return nil, fmt.Errorf("%w at %s: %w; is `sandgate serve` running?", errNotSent, c.url, op.Err)
	}
	return nil, c.lost(err)
}

func (c *Client) lost(err error) error {
	return fmt.Errorf("the connection to the gateway at %s failed, so the outcome is unknown: %w", c.url, err)
}

// readFailure returns as much of a failed response's body as can be of use.
func readFailure(response *http.Response) []byte {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // The status alone says enough.
	return body
}

func (c *Client) failure(response *http.Response, body []byte) error {
	var reply struct {
		Error string     `json:"error"`
		Code  fault.Code `json:"code"`
		Rule  string     `json:"rule"`
	}
	if json.Unmarshal(body, &reply) != nil || reply.Code == "" {
		return fmt.Errorf("%s answered %s: %.200q", c.url, response.Status, strings.TrimSpace(string(body)))
	}
	return &fault.Error{Code: reply.Code, Message: reply.Error, Rule: reply.Rule}
}
