package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// A report is what doctor prints: its own checks of the configuration and the connection, and the gateway's diagnosis.
type report struct {
	gateway.Diagnosis
	Checks []gateway.Check `json:"checks"`
}

func newDoctorCommand() *cobra.Command {
	search := client.Search{Role: client.Operator}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor [SANDBOX]...",
		Short: "Check the sandboxes and their forges, and say how to mend what fails",
		RunE: func(cmd *cobra.Command, sandboxes []string) error {
			r := diagnose(cmd.Context(), search, sandboxes)
			var err error
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(r)
			} else {
				_, err = io.WriteString(cmd.OutOrStdout(), r.String())
			}
			if err == nil && !r.OK {
				return exitCode(1)
			}
			return err
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func diagnose(ctx context.Context, search client.Search, sandboxes []string) (r report) {
	r.Sandboxes = []gateway.Checkup{}
	add := func(name string, outcome gateway.Outcome, detail, remedy string) {
		r.Checks = append(r.Checks, gateway.Check{Name: name, Outcome: outcome, Detail: detail, Remedy: remedy})
	}
	serve := "sandgate serve"
	if file := search.ConfigFile; file != "" {
		const edit = "Correct the file; docs/configuration.md lists every key."
		if cfg, err := config.Load(file); err != nil {
			add("configuration", gateway.CheckFailed, err.Error(), edit)
			if _, err := client.RunningConfig(file); err != nil {
				return r
			}
		} else {
			add("configuration", gateway.CheckOK, file+" loads", "")
			for _, warning := range cfg.Warnings {
				add("configuration", gateway.CheckWarning, warning, edit)
			}
		}
		serve += " --config " + file
	}
	var diagnosis gateway.Diagnosis
	c, err := client.Find(search)
	if err == nil {
		diagnosis, err = c.Doctor(ctx, sandboxes)
	}
	if err == nil {
		add("gateway", gateway.CheckOK, "it answers", "")
		r.Diagnosis = diagnosis
		r.OK = r.OK && r.Checks[0].Outcome != gateway.CheckFailed
		return r
	}
	remedy := "Sandboxes are checked by a running gateway, for an operator. If none runs, start `" + serve + "`."
	switch fault.From(err).Code {
	case fault.Unauthorized, fault.Forbidden:
		remedy = "Use the token of a client that has `operator: true`."
	case fault.NotFound, fault.BadInput:
		remedy = "Name no sandbox to check them all."
	}
	add("gateway", gateway.CheckFailed, err.Error(), remedy)
	return r
}

func (r report) String() string {
	var b strings.Builder
	count := map[gateway.Outcome]int{}
	list := func(checks []gateway.Check) {
		const row = "  %-4s  %-17s  %s\n"
		for _, check := range checks {
			count[check.Outcome]++
			outcome, name := string(check.Outcome), check.Name
			if check.Outcome == gateway.CheckFailed {
				outcome = "FAIL"
			}
			for line := range strings.SplitSeq(strings.TrimSpace(check.Detail), "\n") {
				fmt.Fprintf(&b, row, outcome, name, stripControls(line))
				outcome, name = "", ""
			}
			if check.Remedy != "" {
				fmt.Fprintf(&b, row, "", "", "-> "+stripControls(check.Remedy))
			}
		}
	}
	b.WriteString("sandgate\n")
	list(r.Checks)
	for _, s := range r.Sandboxes {
		fmt.Fprintf(&b, "\n%s (%s)\n", s.Name, s.Backend)
		list(s.Checks)
	}
	fmt.Fprintf(&b, "\n%d passed, %d warned, %d failed\n", count[gateway.CheckOK], count[gateway.CheckWarning], count[gateway.CheckFailed])
	return b.String()
}
