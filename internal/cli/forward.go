package cli

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/internal/client"
)

func newForwardCommand() *cobra.Command {
	var search client.Search
	cmd := &cobra.Command{
		Use:   "forward SANDBOX [LOCAL:]PORT",
		Short: "Reach a sandbox's loopback port on this machine's loopback",
		Long: `Listen on 127.0.0.1:LOCAL, and carry each connection to PORT on the sandbox's
loopback, until interrupted. LOCAL is PORT unless it is given, and 0 picks a free port.`,
		Example: "  sandgate forward box 3000\n  sandgate forward box 8080:3000",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] == "" {
				return usagef("name a sandbox and a port, as in: sandgate forward box 3000")
			}
			local, port, err := parsePorts(args[1])
			if err != nil {
				return err
			}
			search.Sandbox = args[0]
			return forward(cmd, search, local, port)
		},
	}
	addSearchFlags(cmd, &search)
	return cmd
}

func parsePorts(text string) (local, port int, err error) {
	first, second, both := strings.Cut(text, ":")
	if !both {
		second = first
	}
	here, hereErr := strconv.ParseUint(first, 10, 16)
	there, thereErr := strconv.ParseUint(second, 10, 16)
	if hereErr != nil || thereErr != nil || there == 0 {
		return 0, 0, usagef("%q is not PORT or LOCAL:PORT: give numbers from 1 to 65535, and no host, since both ends are on a loopback", text)
	}
	return int(here), int(there), nil
}

func forward(cmd *cobra.Command, search client.Search, local, port int) error {
	c, err := client.Find(search)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := c.CheckSandbox(ctx, search.Sandbox); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: local})
	if err != nil {
		return fmt.Errorf("%w: choose another local port, or 0 for any, as in 0:%d", err, port)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s leads to port %d of %s\n", listener.Addr(), port, search.Sandbox); err != nil {
		return err
	}
	failures := log.New(cmd.ErrOrStderr(), "", 0)
	for {
		conn, err := listener.AcceptTCP()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			if err := c.Forward(ctx, search.Sandbox, port, conn); err != nil {
				failures.Print(client.Describe(err))
				_ = conn.SetLinger(0) // A reset, so that a reply that broke off does not pass for complete.
			}
			_ = conn.Close()
		}()
	}
}
