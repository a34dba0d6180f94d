package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/escape"
)

func newJobsCommand() *cobra.Command {
	search := client.Search{Role: client.Anyone}
	var asJSON bool
	var stop string
	cmd := &cobra.Command{
		Use:     "jobs SANDBOX",
		Short:   "List a sandbox's background jobs, or stop one",
		Example: "  sandgate jobs box\n  sandgate jobs box --stop job-k3x7q2m4ab",
		Args:    oneSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			// The search names no sandbox, or it would prefer that sandbox's agent to an operator, who sees every job.
			if stop != "" {
				search.Role = client.Operator
			}
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			jobs := make([]gateway.Job, 1)
			if stop != "" {
				jobs[0], err = c.StopJob(cmd.Context(), args[0], stop)
			} else {
				jobs, err = c.Jobs(cmd.Context(), args[0])
			}
			if err != nil {
				return err
			}
			return printJobs(cmd.OutOrStdout(), jobs, asJSON)
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&stop, "stop", "", "end the job with this `ID`, as an operator")
	return cmd
}

func printJobs(w io.Writer, jobs []gateway.Job, asJSON bool) error {
	if asJSON {
		data, err := json.Marshal(struct {
			Jobs []gateway.Job `json:"jobs"`
		}{jobs})
		if err == nil {
			_, err = fmt.Fprintln(w, escape.JSON(data))
		}
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "JOB\tCLIENT\tSTARTED\tSTATE\tCOMMAND") // Flush reports a failure.
	for _, j := range jobs {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", j.Job, j.Client, j.Started.Format(time.RFC3339), j.State(), escape.Exact(j.Command))
	}
	return table.Flush()
}
