package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
)

func newTemplatesCommand() *cobra.Command {
	search := client.Search{Role: client.Anyone}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "templates",
		Short: "List the templates that sandboxes can be created from",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			templates, err := c.Templates(cmd.Context())
			if err != nil {
				return err
			}
			if !asJSON {
				return printTemplates(cmd.OutOrStdout(), templates)
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
				Templates []gateway.Template `json:"templates"`
			}{templates})
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printTemplates(w io.Writer, templates []gateway.Template) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "TEMPLATE\tIMAGE\tNETWORK\tMEMORY\tCPUS") // Flush reports a failure.
	for _, t := range templates {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%g\n", t.Name, t.Image, stripControls(t.Network), units.BytesSize(float64(t.Memory)), t.CPUs)
	}
	return table.Flush()
}
