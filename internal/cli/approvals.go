package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/escape"
)

// watchInterval is how often approvals --watch asks the gateway.
const watchInterval = 500 * time.Millisecond

func newApprovalsCommand() *cobra.Command {
	search := client.Search{Role: client.Anyone}
	var watch, asJSON bool
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List the requests that wait for an operator's answer",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			pending, err := c.PendingApprovals(cmd.Context())
			out := cmd.OutOrStdout()
			switch {
			case err != nil:
				return err
			case watch:
				return watchApprovals(cmd, search, c, asJSON)
			case asJSON:
				return printEscapedJSON(out, struct {
					Approvals []gateway.Approval `json:"approvals"`
				}{pending})
			case len(pending) == 0:
				_, err = fmt.Fprintln(out, "No request is pending.")
				return err
			}
			return printApprovals(out, pending, false)
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().BoolVar(&watch, "watch", false, "go on printing each new request")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON; with --watch, one request on each line")
	return cmd
}

// watchApprovals prints each pending request once. It outlasts a restart of the gateway, as the requests do.
func watchApprovals(cmd *cobra.Command, search client.Search, c *client.Client, asJSON bool) error {
	var shown []gateway.Approval
	for lost := false; ; {
		pending, err := c.PendingApprovals(cmd.Context())
		if err == nil {
			unseen := slices.DeleteFunc(slices.Clone(pending), func(a gateway.Approval) bool {
				return slices.ContainsFunc(shown, func(old gateway.Approval) bool { return old.ID == a.ID })
			})
			if err := printApprovals(cmd.OutOrStdout(), unseen, asJSON); err != nil {
				return err
			}
			shown = pending
		} else if cmd.Context().Err() == nil {
			if !lost {
				cmd.PrintErrln(client.Describe(err) + " (still watching)")
			}
			if moved, err := client.Find(search); err == nil { // The next gateway may listen at another port.
				c = moved
			}
		}
		lost = err != nil
		select {
		case <-time.After(watchInterval):
		case <-cmd.Context().Done():
			return nil
		}
	}
}

func printApprovals(w io.Writer, list []gateway.Approval, asJSON bool) (err error) {
	for _, a := range list {
		if asJSON {
			err = printEscapedJSON(w, a)
		} else {
			_, err = fmt.Fprintln(w, a.Describe())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func printEscapedJSON(w io.Writer, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintln(w, escape.JSON(data))
	}
	return err
}

func newApproveCommand() *cobra.Command {
	return answerCommand("approve", "Let the act in a request go ahead, once", "`TEXT` to keep with the approval")
}

func newDenyCommand() *cobra.Command {
	return answerCommand("deny", "Refuse a request for approval", "`TEXT` that the agent reads")
}

func answerCommand(decision, short, reasonUsage string) *cobra.Command {
	search, answer := client.Search{Role: client.Operator}, gateway.Answer{Decision: decision}
	cmd := &cobra.Command{
		Use:   decision + " ID",
		Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" {
				return usagef("give the id of a request; `sandgate approvals` lists them")
			}
			return noArguments(cmd, args[1:])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			a, err := c.Answer(cmd.Context(), args[0], answer)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), a.State, a.Describe())
			return err
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().StringVar(&answer.Reason, "reason", "", reasonUsage)
	return cmd
}
