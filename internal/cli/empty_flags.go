package cli

import "github.com/spf13/cobra"

// flagsThatNarrow each choose a gateway, an identity, a sandbox or a check. With an empty
// value, as from an unset shell variable, a command would fall back on a wider default.
var flagsThatNarrow = []string{"config", "client", "state-dir", "anchor", "workspace", "docker", "ssh", "pod", "working-dir", "user", "identity-file", "stop"}

func refuseEmptyFlags(cmd *cobra.Command, _ []string) error {
	for _, name := range flagsThatNarrow {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			if name == "config" {
				return usagef("--config needs the name of a file")
			}
			return usagef("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}
