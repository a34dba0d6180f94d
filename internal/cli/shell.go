package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/wire"
)

func newShellCommand() *cobra.Command {
	f := execFlags{search: client.Search{Role: client.Agent}, terminal: true, shell: true}
	cmd := &cobra.Command{
		Use:   "shell SANDBOX",
		Short: "Open an interactive shell in a sandbox",
		Long: `Open the sandbox's shell on a terminal, and exit with its code.
124 means that it timed out, 125 that Sandgate failed, and 126 that it was denied.

The gateway keeps a recording of what the terminal shows.`,
		Args: oneSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, ok := asTerminal(cmd.InOrStdin()); !ok {
				return usagef("stdin is not a terminal; to run a script from stdin, use `sandgate exec SANDBOX -- sh`")
			}
			return f.run(cmd, args)
		},
	}
	addSearchFlags(cmd, &f.search)
	cmd.Flags().StringVar(&f.cwd, "cwd", "", "start in this `DIR` of the sandbox")
	cmd.Flags().StringArrayVarP(&f.env, "env", "e", nil, "set a variable, as `NAME=VALUE` (repeatable)")
	return cmd
}

// asTerminal returns the descriptor of in, if that is a terminal.
func asTerminal(in io.Reader) (fd int, ok bool) {
	file, ok := in.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// attachTerminal has command ask for a terminal like the user's, in, and puts that in raw mode if
// the command reads it. The returned context ends at a signal that would kill this process, so
// that the caller always gets to call restore.
func attachTerminal(ctx context.Context, in io.Reader, command *client.Command) (_ context.Context, restore func(), err error) {
	command.Terminal = &client.Terminal{Type: os.Getenv("TERM")}
	fd, ok := asTerminal(in)
	if ok {
		command.Terminal.WindowSize = windowSize(fd)
	}
	if command.Stdin == nil {
		command.Stdin, ok = strings.NewReader(""), false
	}
	if !ok {
		return ctx, func() {}, nil
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPIPE)
	command.Terminal.Resizes = watchSize(ctx, fd)
	saved, err := term.MakeRaw(fd)
	if err != nil {
		stop()
		return nil, nil, fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	restore = func() {
		_ = term.Restore(fd, saved) // It fails only if the terminal is gone.
		stop()
	}
	context.AfterFunc(ctx, restore) // The caller may be blocked on a write, and then a second signal ends it.
	return ctx, restore, nil
}

// windowSize returns zeros for a size that is unknown.
func windowSize(fd int) wire.WindowSize {
	columns, rows, _ := term.GetSize(fd)
	return wire.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
}

// watchSize returns the terminal's new size after each change, until ctx ends.
func watchSize(ctx context.Context, fd int) <-chan wire.WindowSize {
	changed, sizes := make(chan os.Signal, 1), make(chan wire.WindowSize)
	signal.Notify(changed, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changed)
		for {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
			size := windowSize(fd)
			if size.Rows == 0 || size.Columns == 0 {
				continue
			}
			select {
			case sizes <- size:
			case <-ctx.Done():
			}
		}
	}()
	return sizes
}
