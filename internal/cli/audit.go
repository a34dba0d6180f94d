package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/escape"
)

type auditOptions struct {
	configFile, stateDir           string
	sandbox, client, rule, since   string
	denied, follow, verify, asJSON bool
	failed                         bool
	tail                           int
	anchor                         string
}

func newAuditCommand() *cobra.Command {
	var o auditOptions
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Print, follow or verify the record; it needs no running gateway",
		Example: `  sandgate audit --denied --since 1h
  sandgate audit --sandbox 'task-*' --failed --tail 20 --follow
  sandgate audit --verify`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.check(cmd.Flags().Changed("tail")); err != nil {
				return err
			}
			dir, err := o.dir()
			if err != nil {
				return err
			}
			if o.verify {
				return o.printReport(cmd.Context(), dir, cmd.OutOrStdout())
			}
			return o.printLines(cmd, dir)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.configFile, "config", "", "the gateway's configuration `FILE` (default: this directory's run, else the gateway started with no file)")
	flags.StringVar(&o.stateDir, "state-dir", "", "the `DIR` that holds the record, or a copy of it")
	flags.StringVar(&o.sandbox, "sandbox", "", "only the sandboxes that match this `PATTERN`, such as box or 'task-*'")
	flags.StringVar(&o.client, "client", "", "only the client with this `NAME`")
	flags.StringVar(&o.rule, "rule", "", "only what the rule with this `ID` decided")
	flags.BoolVar(&o.denied, "denied", false, "only what was denied, or would have been but for log_only")
	flags.BoolVar(&o.failed, "failed", false, "only what was denied, timed out, or ended with an error or an exit code other than 0")
	flags.IntVar(&o.tail, "tail", 0, "only the last `N` lines that match")
	flags.StringVar(&o.since, "since", "", "only from this `TIME`: 90m, 7d, 2026-01-31 or 2026-01-31T09:00:00Z")
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on printing lines as they are written")
	flags.BoolVar(&o.verify, "verify", false, "check the hash chain, and exit 1 if it is broken")
	flags.StringVar(&o.anchor, "anchor", "", "with --verify, a `HASH` from an earlier run that the record must still hold")
	flags.BoolVar(&o.asJSON, "json", false, "print JSON")
	return cmd
}

func (o auditOptions) check(hasTail bool) error {
	_, patternErr := path.Match(o.sandbox, "")
	switch {
	case patternErr != nil:
		return usagef("--sandbox %q is not a pattern: give a name, or such as 'task-*'", o.sandbox)
	case o.tail < 0:
		return usagef("--tail must be 0 or more, not %d", o.tail)
	case o.configFile != "" && o.stateDir != "":
		return usagef("give --config or --state-dir, not both")
	case o.verify && (o.follow || o.denied || o.failed || hasTail || o.sandbox+o.client+o.rule+o.since != ""):
		return usagef("--verify checks the whole record once, so it takes no filter and no --follow")
	case !o.verify && o.anchor != "":
		return usagef("--anchor goes only with --verify")
	}
	return nil
}

func (o auditOptions) dir() (string, error) {
	switch {
	case o.stateDir != "":
		return o.stateDir, nil
	case o.configFile == "":
		return client.RecordDir()
	}
	cfg, err := client.RunningConfig(o.configFile)
	if err != nil {
		return "", fmt.Errorf("%w\nTo read the record without the configuration, give --state-dir", err)
	}
	return cfg.StateDir, nil
}

func (o auditOptions) printReport(ctx context.Context, dir string, w io.Writer) error {
	report, err := audit.Verify(ctx, dir, o.anchor)
	if err != nil {
		return err
	}
	text := describeReport(report)
	if o.asJSON {
		data, err := json.Marshal(report)
		if err != nil {
			return err
		}
		text = escape.JSON(data)
	}
	if _, err := fmt.Fprintln(w, text); err != nil || report.OK {
		return err
	}
	return exitCode(1)
}
