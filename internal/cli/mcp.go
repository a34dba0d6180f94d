package cli

import (
	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/internal/client"
)

func newMCPCommand() *cobra.Command {
	search := client.Search{Role: client.Agent}
	cmd := &cobra.Command{
		Use:   "mcp [SANDBOX]",
		Short: "Speak MCP on stdio, bridged to the gateway",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if err := oneSandbox(cmd, args); err != nil {
					return err
				}
				search.Sandbox = args[0]
			}
			return client.Bridge(cmd.Context(), search, version(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	addSearchFlags(cmd, &search)
	return cmd
}
