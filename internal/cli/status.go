package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
)

func newStatusCommand() *cobra.Command {
	search := client.Search{Role: client.Anyone}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the sandboxes, with their state, lock and protections",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			sandboxes, err := c.Sandboxes(cmd.Context())
			if err != nil {
				return err
			}
			if !asJSON {
				return printStatus(cmd.OutOrStdout(), sandboxes)
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
				Sandboxes []gateway.Status `json:"sandboxes"`
			}{sandboxes})
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printStatus(w io.Writer, sandboxes []gateway.Status) error {
	rows, notes := "SANDBOX\tBACKEND\tSTATE\tLOCK\tPROTECTIONS\tWORKING DIR\n", ""
	for _, s := range sandboxes {
		lock := describeLock(s.Lock)
		if s.Lock.Reason != "" {
			lock += " (" + stripControls(s.Lock.Reason) + ")"
		}
		rows += strings.Join([]string{s.Name, describeBackend(s), s.State, lock, describeProtections(s.Protections), stripControls(s.WorkingDir)}, "\t") + "\n"
		if p := s.Protections; p != nil && p.SpawnCheckError != "" {
			notes += fmt.Sprintf("\n%s: no spawn check: %s\n", s.Name, stripControls(p.SpawnCheckError))
		}
		if s.Size != nil && s.Size.Over {
			notes += fmt.Sprintf("\n%s: over its size limit: %s\n", s.Name, s.Size)
		}
		if s.Error != "" {
			notes += fmt.Sprintf("\n%s: %s\n", s.Name, stripControls(s.Error))
		}
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, rows+notes); err != nil {
		return err
	}
	return table.Flush()
}

func describeBackend(s gateway.Status) string {
	switch {
	case s.Template != "":
		return fmt.Sprintf("%s (%s's, from %s)", s.Backend, s.Owner, s.Template)
	case s.Owner != "":
		return s.Backend + " (registered)"
	}
	return s.Backend
}

// describeProtections lists those that are active.
func describeProtections(p *gateway.Protections) string {
	if p == nil {
		return "-"
	}
	var active []string
	if p.SpawnCheck == "active" {
		active = append(active, "spawn check")
	}
	if p.WriteConfinement {
		active = append(active, "write confinement")
	}
	if p.Isolation != "" {
		active = append(active, "isolation: "+stripControls(p.Isolation))
	}
	return cmp.Or(strings.Join(active, ", "), "none")
}
