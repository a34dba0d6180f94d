package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/internal/client"
)

func newSandboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Create, stop, start and remove sandboxes made from templates",
		Args:  noArguments,
		RunE:  func(*cobra.Command, []string) error { return usagef("choose create, stop, start or rm") },
	}
	cmd.AddCommand(newCreateCommand(),
		changeCommand("stop", "Stop a sandbox and its commands, and keep its workspace", "stopped", (*client.Client).StopSandbox),
		changeCommand("start", "Start a stopped sandbox ahead of its next call", "ready", (*client.Client).StartSandbox),
		changeCommand("rm", "Remove a sandbox with its workspace, or forget a registered one", "removed", (*client.Client).RemoveSandbox))
	return cmd
}

func newCreateCommand() *cobra.Command {
	search := client.Search{Role: client.Anyone}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "create NAME --template TEMPLATE",
		Short: "Create a sandbox from a template",
		Args:  oneSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			if search.Template == "" {
				return usagef("--template is required: name one of the configuration's templates")
			}
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			status, err := c.CreateSandbox(cmd.Context(), args[0], search.Template, func(message string) {
				_, _ = fmt.Fprintln(cmd.ErrOrStderr(), stripControls(message))
			})
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(status)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is %s, and belongs to %s\n", status.Name, status.State, status.Owner)
			return err
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().StringVar(&search.Template, "template", "", "the `TEMPLATE` that sets the image, mounts and limits")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func changeCommand(verb, short, outcome string, change func(*client.Client, context.Context, string) error) *cobra.Command {
	search := client.Search{Role: client.Anyone}
	cmd := &cobra.Command{
		Use:   verb + " SANDBOX",
		Short: short,
		Args:  oneSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			if err := change(c, cmd.Context(), args[0]); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is %s\n", args[0], outcome)
			return err
		},
	}
	addSearchFlags(cmd, &search)
	return cmd
}
