// Package client is the command line's thin client of a running gateway.
package client

import (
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
		// Shorter than the gateway's, so that no request is sent on a connection that it is closing.
		IdleConnTimeout:    time.Minute,
		DisableCompression: true,
	}
	if found.certFile != "" {
		if transport.TLSClientConfig, err = found.tlsConfig(); err != nil {
			return nil, err
		}
	}
	return &Client{endpoint: found, http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// call sends a request, and decodes its JSON response into reply.
func (c *Client) call(ctx context.Context, method, route string, body io.Reader, reply any) error {
	return c.callForStatus(ctx, method, route, body, http.StatusOK, reply)
}

// callForStatus is call for a route whose success has another status than 200.
func (c *Client) callForStatus(ctx context.Context, method, route string, body io.Reader, status int, reply any) error {
	response, err := c.expect(ctx, method, route, http.Header{}, body, status)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(reply); err != nil {
		return fmt.Errorf("read the reply of the gateway at %s: %w", c.url, err)
	}
	return nil
}

const ndjson = "application/x-ndjson"

// A streamLine is one line of an NDJSON response: a chunk of output, progress, or the result.
type streamLine struct {
	Type, Stream, Data, Message string
	Exact                       []byte `json:"data_base64"`
	Sandbox                     gateway.Status
	fault.Reply
}

// stream posts body, and passes each line of the response to visit, up to the result, which it returns.
func (c *Client) stream(ctx context.Context, route string, header http.Header, body io.Reader, visit func(streamLine) error) (streamLine, error) {
	header.Set("Accept", ndjson)
	response, err := c.expect(ctx, http.MethodPost, route, header, body, http.StatusOK)
	if err != nil {
		return streamLine{}, err
	}
	defer func() { _ = response.Body.Close() }()
	for decoder := json.NewDecoder(response.Body); ; {
		var line streamLine
		switch err := decoder.Decode(&line); {
		case err != nil:
			return line, c.connectionError(err)
		case line.Error != "":
			return line, &fault.Error{Code: line.Code, Message: line.Error}
		case line.Type == "result":
			return line, nil
		}
		if err := visit(line); err != nil {
			return line, err
		}
	}
}

// expect is send, but a response with any other status is closed and becomes the error.
func (c *Client) expect(ctx context.Context, method, route string, header http.Header, body io.Reader, status int) (*http.Response, error) {
	response, err := c.send(ctx, method, route, header, body)
	if err != nil || response.StatusCode == status {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	return nil, c.responseError(response, readErrorBody(response))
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
	if body != nil && header.Get("Content-Type") == "" {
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
	return nil, c.connectionError(err)
}

func (c *Client) connectionError(err error) error {
	return fmt.Errorf("the connection to the gateway at %s failed, so the outcome is unknown: %w", c.url, err)
}

// readErrorBody returns the first MiB of the body of a failed response.
func readErrorBody(response *http.Response) []byte {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // If this fails, the error still has the status.
	return body
}

func (c *Client) responseError(response *http.Response, body []byte) error {
	var reply fault.Reply
	if json.Unmarshal(body, &reply) != nil || reply.Code == "" {
		return fmt.Errorf("%s answered %s: %.200q", c.url, response.Status, strings.TrimSpace(string(body)))
	}
	return &fault.Error{Code: reply.Code, Message: reply.Error, Rule: reply.Rule, Approval: reply.Approval}
}
