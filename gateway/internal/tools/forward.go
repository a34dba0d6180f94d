package tools

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

const (
	toolForward = "forward"
	// drainIdle is how long a connection may carry nothing once the gateway is stopping.
	drainIdle = 2 * time.Second
)

// Forward carries one connection to a port on the sandbox's loopback. It calls accept once the port has answered.
func (a Access) Forward(ctx context.Context, host string, port int, accept func() (link.Conn, error)) error {
	target := net.JoinHostPort(fmt.Sprintf("%.255s", host), strconv.Itoa(port))
	addresses := loopbackAddresses(host)
	return a.Do(ctx, a.Sandbox, call.Op{
		Entry: audit.Entry{Event: audit.Call, Tool: toolForward, Target: target}, Who: call.Anyone,
		Decide: func(ctx context.Context, c *call.Call) error {
			if port < 1 || port > math.MaxUint16 {
				return fault.New(fault.BadInput, "the port must be from 1 to 65535, not %d", port)
			}
			if addresses == nil {
				return fault.New(fault.Forbidden, "only the sandbox's own loopback is forwarded, and %q is not on it: use localhost", target)
			}
			return decidePort(ctx, c, port)
		},
		Run: func(ctx context.Context, c *call.Call) error {
			if err := c.Connect(ctx); err != nil {
				return err
			}
			ctx, cancel := context.WithCancelCause(ctx)
			defer cancel(nil)
			watched := &watchedConn{}
			go a.endIfIdleInDrain(ctx, watched, cancel)
			return c.Runner.Forward(ctx, wire.Forward{Addresses: addresses, Port: uint16(port)}, func() (_ link.Conn, err error) {
				watched.Conn, err = accept()
				return watched, err
			})
		},
	})
}

// loopbackAddresses returns what host means on a loopback, or nil if it is elsewhere. It looks up no name.
func loopbackAddresses(host string) []netip.Addr {
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	address, _ := netip.ParseAddr(host)
	switch address = address.Unmap(); {
	case name == "localhost" || strings.HasSuffix(name, ".localhost") || address.IsUnspecified():
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	case address.IsLoopback():
		return []netip.Addr{address.WithZone("")}
	}
	return nil
}

func decidePort(ctx context.Context, c *call.Call, port int) error {
	return c.Enforce(ctx, sandbox.Act{
		Decide: func() (policy.Decision, error) {
			return c.Decide(func(set *policy.Set, scope policy.Scope) policy.Verdict { return set.Port(scope, port) }), nil
		},
		Describe: func(held []policy.Verdict) (approvals.Request, error) {
			return approvals.Request{Command: held[0].Command, Act: "port " + strconv.Itoa(port)}, nil
		},
	})
}

// endIfIdleInDrain keeps a connection that is merely open, as a browser leaves one, from delaying the gateway's stop.
func (a Access) endIfIdleInDrain(ctx context.Context, conn *watchedConn, end context.CancelCauseFunc) {
	ticker := a.Clock.NewTicker(drainIdle)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.Chan():
			if !conn.used.Swap(false) && a.Limiter.Ready() != nil {
				end(fault.New(fault.Unreachable, "the gateway is stopping and closed this idle connection"))
			}
		}
	}
}

// A watchedConn sets used at each read and write.
type watchedConn struct {
	link.Conn
	used atomic.Bool
}

func (c *watchedConn) Read(p []byte) (int, error) {
	defer c.used.Store(true)
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	defer c.used.Store(true)
	return c.Conn.Write(p)
}
