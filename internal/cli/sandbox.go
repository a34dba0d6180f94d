package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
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
	var env []string
	var from string
	cmd := &cobra.Command{
		Use:   "create NAME --template TEMPLATE",
		Short: "Create a sandbox from a template",
		Args:  oneSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			if search.Template == "" && from == "" {
				return usagef("--template is required: name one of the configuration's templates")
			}
			want := gateway.Creation{Name: args[0], Template: search.Template, From: from, Env: map[string]string{}}
			for _, entry := range env {
				name, value, ok := strings.Cut(entry, "=")
				if !ok || !utf8.ValidString(entry) {
					return usagef("--env %.80q must be NAME=VALUE, in UTF-8", name)
				}
				want.Env[name] = value
			}
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			status, err := c.CreateSandbox(cmd.Context(), want, func(message string) {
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
	cmd.Flags().StringVar(&from, "from", "", "start with the files of a checkpoint, given as `SANDBOX@ID`, and by default with that sandbox's template")
	cmd.Flags().StringArrayVarP(&env, "env", "e", nil, "set a variable for every command, as `NAME=VALUE` (repeatable)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// changeCommand returns a command that changes each sandbox named, even after one has failed.
func changeCommand(verb, short, outcome string, change func(*client.Client, context.Context, string) error) *cobra.Command {
	search := client.Search{Role: client.Anyone}
	cmd := &cobra.Command{
		Use:   verb + " SANDBOX...",
		Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || slices.Contains(args, "") {
				return oneSandbox(cmd, nil)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			var failed error
			for i, name := range args {
				if slices.Contains(args[:i], name) {
					continue
				}
				if err := change(c, cmd.Context(), name); err != nil {
					_, _ = fmt.Fprintln(cmd.ErrOrStderr(), client.Describe(err))
					failed = exitCode(1)
				} else if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s is %s\n", name, outcome); err != nil {
					return err
				}
			}
			return failed
		},
	}
	addSearchFlags(cmd, &search)
	return cmd
}
