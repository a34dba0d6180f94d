package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/escape"
)

func newCheckpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Take, list and compare copies of a sandbox's workspace",
		Args:  noArguments,
		RunE:  func(*cobra.Command, []string) error { return usagef("choose create, list or diff") },
	}
	var reason string
	create := checkpointCommand(&cobra.Command{Use: "create [SANDBOX]", Short: "Take a checkpoint"}, printTaken,
		func(ctx context.Context, c *client.Client, sandbox, _ string) (gateway.Checkpoint, error) {
			return c.TakeCheckpoint(ctx, sandbox, reason)
		})
	create.Flags().StringVar(&reason, "reason", "", "a `TEXT` to know it by")
	list := checkpointCommand(&cobra.Command{Use: "list [SANDBOX]", Short: "List the checkpoints, newest first"}, printCheckpoints,
		func(ctx context.Context, c *client.Client, sandbox, _ string) (list checkpointList, err error) {
			list.Checkpoints, err = c.Checkpoints(ctx, sandbox)
			return list, err
		})
	diff := checkpointCommand(&cobra.Command{Use: "diff [SANDBOX [ID]]", Short: "Show what has changed since a checkpoint, by default the newest", Args: sandboxAndID}, printDiff,
		func(ctx context.Context, c *client.Client, sandbox, id string) (gateway.CheckpointDiff, error) {
			return c.DiffCheckpoint(ctx, sandbox, id)
		})
	cmd.AddCommand(create, list, diff)
	return cmd
}

func newUndoCommand() *cobra.Command {
	return checkpointCommand(&cobra.Command{
		Use:   "undo [SANDBOX [ID]]",
		Short: "Put a sandbox's workspace back as it was at a checkpoint",
		Long: `Put a sandbox's workspace back as it was at a checkpoint, by default the newest,
or the first of several that one command line caused.
It takes a checkpoint first, so a second undo takes back the first.

In a project's directory, it also works after sandgate run has ended.`,
		Args: sandboxAndID,
	}, printRestoration, func(ctx context.Context, c *client.Client, sandbox, id string) (gateway.Restoration, error) {
		return c.RestoreCheckpoint(ctx, sandbox, id)
	})
}

// checkpointCommand completes cmd, whose arguments are a sandbox and, if its Args allow, a checkpoint's id.
func checkpointCommand[R any](cmd *cobra.Command, show func(w io.Writer, sandbox string, reply R) error,
	ask func(ctx context.Context, c *client.Client, sandbox, id string) (R, error),
) *cobra.Command {
	search := client.Search{Role: client.Anyone}
	addSearchFlags(cmd, &search)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	if cmd.Args == nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error { return atMost(1, cmd, args) }
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args = append(args, "", "")
		search.Sandbox = args[0]
		var reply R
		err := withGateway(cmd.Context(), search, func(ctx context.Context, c *client.Client) (err error) {
			if search.Sandbox == "" {
				search.Sandbox, err = onlySandbox(ctx, c)
			}
			if err == nil {
				reply, err = ask(ctx, c, search.Sandbox, cmp.Or(args[1], gateway.LatestCheckpoint))
			}
			return err
		})
		if err != nil {
			return err
		}
		if !*asJSON {
			return show(cmd.OutOrStdout(), search.Sandbox, reply)
		}
		data, err := json.Marshal(reply)
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), escape.JSON(data))
		}
		return err
	}
	return cmd
}

func sandboxAndID(cmd *cobra.Command, args []string) error { return atMost(2, cmd, args) }

// atMost also refuses an empty argument, so that a script's unset variable does not choose a default.
func atMost(n int, cmd *cobra.Command, args []string) error {
	if slices.Contains(args, "") {
		return usagef("an argument is empty")
	}
	return noArguments(cmd, args[min(n, len(args)):])
}

func onlySandbox(ctx context.Context, c *client.Client) (string, error) {
	sandboxes, err := c.Sandboxes(ctx)
	if err != nil {
		return "", err
	}
	if len(sandboxes) != 1 {
		return "", oneSandbox(nil, nil)
	}
	return sandboxes[0].Name, nil
}

type checkpointList struct {
	Checkpoints []gateway.Checkpoint `json:"checkpoints"`
}

func printCheckpoints(w io.Writer, _ string, list checkpointList) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "ID\tCREATED\tCLIENT\tFILES\tSIZE\tLEFT OUT\tREASON") // Flush reports a failure.
	for _, c := range list.Checkpoints {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%d\t%s\n", c.ID, c.Created.Local().Format(time.DateTime), cmp.Or(c.Client, "-"),
			c.Files, units.BytesSize(float64(c.Bytes)), c.LeftOutCount, escape.Text(cmp.Or(c.Reason, "-")))
	}
	return table.Flush()
}

func printTaken(w io.Writer, sandbox string, c gateway.Checkpoint) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s holds %s of %s (%s)\n", c.ID, fileCount(c.Files), sandbox, units.BytesSize(float64(c.Bytes)))
	writeLeftOut(&b, "left out", c.LeftOut, c.LeftOutCount)
	_, err := io.WriteString(w, b.String())
	return err
}

func writeLeftOut(b *strings.Builder, label string, list []gateway.LeftOut, count int) {
	const most = 10
	shown := list[:min(most, len(list))]
	for _, left := range shown {
		fmt.Fprintf(b, "%s: %s (%s)\n", label, escape.Exact(left.Path), escape.Text(left.Reason))
	}
	if more := count - len(shown); more > 0 {
		fmt.Fprintf(b, "%s: %d more\n", label, more)
	}
}

func printDiff(w io.Writer, _ string, diff gateway.CheckpointDiff) error {
	var b strings.Builder
	if diff.Count == 0 {
		fmt.Fprintf(&b, "nothing has changed since %s\n", describeCheckpoint(diff.Checkpoint))
	}
	writeChanges(&b, diff.FileChanges)
	for _, change := range diff.Changes {
		for line := range strings.Lines(change.Patch) {
			parts := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			for i, part := range parts {
				parts[i] = escape.Text(part)
			}
			b.WriteString(strings.Join(parts, "\t") + "\n")
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func printRestoration(w io.Writer, sandbox string, r gateway.Restoration) error {
	var b strings.Builder
	writeChanges(&b, r.FileChanges)
	writeLeftOut(&b, "not in the checkpoint", r.Restored.LeftOut, r.Restored.LeftOutCount)
	if r.Count == 0 {
		fmt.Fprintf(&b, "%s was already as at %s\nTo find an earlier one: sandgate checkpoint list %[1]s\n", sandbox, describeCheckpoint(r.Restored))
	} else {
		fmt.Fprintf(&b, "%s is back at %s\nTo take this back: sandgate undo %[1]s %[3]s\n", sandbox, describeCheckpoint(r.Restored), r.Before.ID)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func writeChanges(b *strings.Builder, files gateway.FileChanges) {
	for _, change := range files.Changes {
		fmt.Fprintf(b, "%-8s  %s\n", change.Kind, escape.Exact(change.Path))
	}
	if more := files.Count - len(files.Changes); more > 0 {
		fmt.Fprintf(b, "and %d more\n", more)
	}
	writeLeftOut(b, "left alone", files.LeftAlone, len(files.LeftAlone))
}

func describeCheckpoint(c gateway.Checkpoint) string {
	text := c.ID + ", of " + c.Created.Local().Format(time.DateTime)
	if c.Reason != "" {
		text += " (" + escape.Text(c.Reason) + ")"
	}
	return text
}

func fileCount(n int) string {
	if n == 1 {
		return "1 file"
	}
	return fmt.Sprintf("%d files", n)
}
