package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/fault"
)

func newReloadCommand() *cobra.Command {
	search := client.Search{Role: client.Operator}
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have the gateway read its configuration again, and say what changed",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			report, err := c.Reload(cmd.Context())
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), describeReload(report))
			} else if fault.From(err).Code == fault.Unauthorized {
				err = fmt.Errorf("%w\nIf you have replaced the operator's token, send the gateway SIGHUP so that it reads the new one", err)
			}
			return err
		},
	}
	addSearchFlags(cmd, &search)
	return cmd
}

func describeReload(r gateway.ReloadReport) string {
	var b strings.Builder
	list := func(title string, items []string) {
		if len(items) > 0 {
			b.WriteString(title + ":\n")
		}
		for _, item := range items {
			b.WriteString("  " + stripControls(item) + "\n")
		}
	}
	list("Changed", r.Changed)
	list("These sandboxes were opened anew, which ended their commands", r.Reopened)
	list("Needs a new sandbox to take effect", r.NeedNewSandbox)
	list("Needs a restart to take effect", r.NeedRestart)
	if b.Len() == 0 {
		b.WriteString("No setting changed. Tokens, keys and certificates were read again.\n")
	}
	list("Warnings", r.Warnings)
	return "The configuration was reloaded.\n" + b.String()
}
