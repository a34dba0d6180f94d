package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/escape"
)

func newBranchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "branch",
		Short: "List, hand over and take back the branches that a sandbox owns",
		Args:  noArguments,
		RunE:  func(*cobra.Command, []string) error { return usagef("choose list, grant or revoke") },
	}
	cmd.AddCommand(newBranchListCommand(),
		branchChangeCommand("grant", "Hand an existing branch to a sandbox", "owns", (*client.Client).GrantBranch),
		branchChangeCommand("revoke", "Take a branch from a sandbox, and leave it on the forge", "no longer owns", (*client.Client).RevokeBranch))
	return cmd
}

func newBranchListCommand() *cobra.Command {
	search := client.Search{Role: client.Anyone}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list SANDBOX",
		Short: "List the branches that a sandbox owns",
		Args:  oneSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			search.Sandbox = args[0]
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			branches, err := c.Branches(cmd.Context(), search.Sandbox)
			if err != nil {
				return err
			}
			if !asJSON {
				return printBranches(cmd.OutOrStdout(), branches)
			}
			data, err := json.Marshal(struct {
				Branches []gateway.Branch `json:"branches"`
			}{branches})
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), escape.JSON(data))
			}
			return err
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printBranches(w io.Writer, branches []gateway.Branch) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "FORGE\tREPOSITORY\tBRANCH\tLAST PUSHED\tGRANTED BY") // Flush reports a failure.
	for _, b := range branches {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%.12s\t%s\n", b.Forge, b.Repository, escape.Text(b.Name), cmp.Or(b.Head, "-"), cmp.Or(b.GrantedBy, "-"))
	}
	return table.Flush()
}

func branchChangeCommand(verb, short, outcome string, change func(*client.Client, context.Context, string, gateway.BranchName) error) *cobra.Command {
	search := client.Search{Role: client.Operator}
	var branch gateway.BranchName
	cmd := &cobra.Command{
		Use:     verb + " SANDBOX REPOSITORY BRANCH",
		Short:   short,
		Example: "  sandgate branch " + verb + " box acme/app my-topic",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 3 || args[0] == "" || args[1] == "" || args[2] == "" {
				return usagef("name a sandbox, a repository and a branch, as in: box acme/app my-topic")
			}
			search.Sandbox, branch.Repository, branch.Name = args[0], args[1], args[2]
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			if err := change(c, cmd.Context(), search.Sandbox, branch); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s %s %s in %s\n", search.Sandbox, outcome, escape.Text(branch.Name), branch.Repository)
			return err
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().StringVar(&branch.Forge, "forge", "", "the forge's `URL`, if several have the repository")
	return cmd
}
