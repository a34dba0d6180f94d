package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/internal/client"
)

func newConsoleCommand() *cobra.Command {
	search := client.Search{Role: client.Operator}
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs you in to the console, and open it",
		Long: `Print a link that signs one browser in to the console. It works once, within
five minutes. From a terminal on a desktop, the link is also opened.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			link, err := c.SignInLink(cmd.Context())
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), stripControls(link)); err != nil {
				return err
			}
			// A link that goes into a pipe is meant for another browser, and opening it would use it up.
			if !noOpen && isTerminal(cmd.OutOrStdout()) {
				if err := openBrowser(cmd.Context(), link); err != nil {
					warn(cmd.ErrOrStderr(), "open the link yourself, since no browser could be started: "+err.Error())
				}
			}
			return nil
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	return cmd
}

// openBrowser hands link to the desktop, if there is one. It does not wait, since a browser may stay in the foreground.
func openBrowser(ctx context.Context, link string) error {
	opener := "xdg-open"
	switch {
	case runtime.GOOS == "darwin" && os.Getenv("SSH_CONNECTION") == "":
		opener = "open"
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "":
		return nil
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), opener, link)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // The browser outlasts the terminal.
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}
