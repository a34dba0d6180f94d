package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/config"
)

func newLockCommand() *cobra.Command {
	return lockCommand("lock SANDBOX", "Put a sandbox under its locked policies", &gateway.LockChange{State: config.Locked})
}

func newUnlockCommand() *cobra.Command {
	change := &gateway.LockChange{State: config.Unlocked}
	cmd := lockCommand("unlock SANDBOX", "Put a sandbox under its unlocked policies", change)
	cmd.Flags().StringVar(&change.For, "for", "", "lock again after this `DURATION`, such as 30m (default: stay unlocked)")
	return cmd
}

func lockCommand(use, short string, change *gateway.LockChange) *cobra.Command {
	search := client.Search{Role: client.Operator}
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  oneSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset shell variable must not turn a short unlock into a lasting one.
			if length, _ := time.ParseDuration(change.For); cmd.Flags().Changed("for") && length <= 0 {
				return usagef("--for needs a duration above 0 with a unit, such as 30m, not %q", change.For)
			}
			search.Sandbox = args[0]
			c, err := client.Find(search)
			if err != nil {
				return err
			}
			lock, err := c.SetLock(cmd.Context(), search.Sandbox, *change)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is %s\n", search.Sandbox, describeLock(lock))
			return err
		},
	}
	addSearchFlags(cmd, &search)
	cmd.Flags().StringVar(&change.Reason, "reason", "", "`TEXT` to keep with the change")
	return cmd
}

func describeLock(lock gateway.LockState) string {
	if lock.Until.IsZero() {
		return lock.State
	}
	return lock.State + " until " + lock.Until.Local().Format(time.DateTime+" MST")
}
