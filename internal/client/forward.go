package client

import (
	"context"
	"fmt"
	"net"
	"net/http"
)

// Forward carries conn to a port on the sandbox's loopback, until both directions have ended. It does not close conn.
func (c *Client) Forward(ctx context.Context, sandbox string, port int, conn *net.TCPConn) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body := bodyWithStdin(ctx, fmt.Appendf(nil, `{"port":%d}`, port), conn, nil, func(error) { cancel(nil) })
	_, err := c.stream(ctx, sandboxRoute(sandbox)+"/forward", http.Header{"Content-Type": {ndjson}}, body, func(line streamLine) (err error) {
		if line.Type == "eof" {
			err = conn.CloseWrite()
		} else if len(line.Exact) > 0 {
			_, err = conn.Write(line.Exact)
		}
		if err != nil {
			cancel(nil)
		}
		return err
	})
	if ctx.Err() != nil {
		return nil // The program at this end has hung up, which is no failure.
	}
	return err
}

// CheckSandbox fails unless the gateway answers and the client may reach the sandbox.
func (c *Client) CheckSandbox(ctx context.Context, sandbox string) error {
	return c.call(ctx, http.MethodGet, sandboxRoute(sandbox), nil, &struct{}{})
}
