package gateway

import (
	"context"

	"github.com/sandgate/sandgate/internal/link"
)

// A Conn is the caller's end of a forwarded connection.
type Conn = link.Conn

// Forward carries one TCP connection to a port on the sandbox's loopback, and refuses any other host.
// It calls accept once the port has answered, and returns when both directions have ended, or ctx has.
// A read or write of the Conn may outlast the call.
func (a *Access) Forward(ctx context.Context, host string, port int, accept func() (Conn, error)) error {
	return a.tools().Forward(ctx, host, port, accept)
}
